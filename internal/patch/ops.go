// Package patch describes a file as operations on files that the receiver holds.
//
// Diff encodes a small file against its earlier version, byte by byte. A Matcher
// encodes a large one against the chunk signatures of any number of files. Apply
// reads the output of both. Nothing here proves that the result is right: the
// caller verifies the whole file's hash.
package patch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/sow/sow/internal/codec"
)

// An op starts with the uvarint length<<2 | code, and its length is never 0. Each
// encoder's first copy is an opCopy, so lists of ops can be concatenated.
const (
	opLiteral  = iota // then the bytes
	opZeros           // then nothing
	opCopy            // then the uvarints base and offset
	opCopyNear        // then a varint: the distance from the previous copy's end, in its base

	codeBits = 2
	codeMask = 1<<codeBits - 1
)

// ErrMalformed reports ops that are invalid or do not fill their output exactly.
var ErrMalformed = codec.ErrMalformed

// errShortBase keeps io.EOF, which callers take for a clean end, out of Apply's results.
var errShortBase = fmt.Errorf("%w: a copy reaches past the end of its base", ErrMalformed)

// place is a position in one of the bases.
type place struct {
	base   int
	offset int64
}

// opWriter appends ops to a buffer.
type opWriter struct {
	ops     []byte
	copied  bool
	copyEnd place
}

func (w *opWriter) start(code, length int) {
	w.ops = binary.AppendUvarint(w.ops, uint64(length)<<codeBits|uint64(code))
}

func (w *opWriter) literal(data []byte) {
	if len(data) > 0 {
		w.start(opLiteral, len(data))
		w.ops = append(w.ops, data...)
	}
}

func (w *opWriter) copy(from place, length int) {
	if w.copied && from.base == w.copyEnd.base {
		w.start(opCopyNear, length)
		w.ops = binary.AppendVarint(w.ops, from.offset-w.copyEnd.offset)
	} else {
		w.start(opCopy, length)
		w.ops = binary.AppendUvarint(w.ops, uint64(from.base))
		w.ops = binary.AppendUvarint(w.ops, uint64(from.offset))
	}
	w.copied, w.copyEnd = true, place{from.base, from.offset + int64(length)}
}

// Apply fills out exactly from ops, which may be hostile. It calls base for the
// number in a copy, which base must check, and passes on the errors of base and of
// its readers. A copy past a base's end is ErrMalformed. Apply uses a reader only
// until it next calls base.
func Apply(out, ops []byte, base func(i int) (io.ReaderAt, error)) error {
	a := applier{ops: ops, open: base}
	for len(a.ops) > 0 {
		head, ok := readNumber(&a.ops, binary.Uvarint)
		length := head >> codeBits
		if !ok || length == 0 || length > uint64(len(out)) {
			return ErrMalformed
		}
		if err := a.fill(out[:length], head&codeMask); err != nil {
			return err
		}
		out = out[length:]
	}
	if len(out) > 0 {
		return ErrMalformed
	}
	return nil
}

// ApplyTo is [Apply] for ops from [Diff], whose only base is given.
func ApplyTo(out, ops, base []byte) error {
	reader := bytes.NewReader(base)
	return Apply(out, ops, func(int) (io.ReaderAt, error) { return reader, nil })
}

type applier struct {
	ops    []byte
	open   func(int) (io.ReaderAt, error)
	source io.ReaderAt // of the previous copy
	offset int64       // where that ended
}

func (a *applier) fill(part []byte, code uint64) error {
	switch code {
	case opZeros:
		clear(part)
		return nil
	case opLiteral:
		if len(part) > len(a.ops) {
			return ErrMalformed
		}
		a.ops = a.ops[copy(part, a.ops):]
		return nil
	case opCopyNear:
		distance, ok := readNumber(&a.ops, binary.Varint)
		if !ok || a.source == nil {
			return ErrMalformed
		}
		return a.copy(part, a.offset+distance)
	}
	base, baseOK := readNumber(&a.ops, binary.Uvarint)
	offset, offsetOK := readNumber(&a.ops, binary.Uvarint)
	if !baseOK || !offsetOK || base > math.MaxInt32 {
		return ErrMalformed
	}
	var err error
	if a.source, err = a.open(int(base)); err != nil {
		return err
	}
	return a.copy(part, int64(offset))
}

// copy takes an offset that may have overflowed, which makes it negative.
func (a *applier) copy(part []byte, offset int64) error {
	if a.offset = offset + int64(len(part)); offset < 0 || a.offset < 0 {
		return ErrMalformed
	}
	n, err := a.source.ReadAt(part, offset)
	switch {
	case n == len(part):
		return nil
	case err == nil, errors.Is(err, io.EOF):
		return errShortBase
	}
	return err
}

func readNumber[T int64 | uint64](ops *[]byte, decode func([]byte) (T, int)) (T, bool) {
	v, n := decode(*ops)
	*ops = (*ops)[max(n, 0):]
	return v, n > 0
}

// IsZero reports whether b holds only zeros.
func IsZero(b []byte) bool {
	var zeros [64]byte
	head := min(len(b), len(zeros))
	// After a zero head, every byte is zero if it equals the one a head before it.
	return bytes.Equal(b[:head], zeros[:head]) && bytes.Equal(b[head:], b[:len(b)-head])
}
