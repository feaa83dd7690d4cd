package manifest

import (
	"encoding/binary"
	"errors"
	"strings"
)

// ErrMalformed reports encoded data that is damaged, or past the limits.
var ErrMalformed = errors.New("malformed manifest")

// An entry's first byte holds its kind, then the executable bit, then the reason.
const (
	kindMask    = 0b111
	execBit     = 1 << 3
	reasonShift = 4
)

// AppendEntry appends the encoding of e. A directory's hash is not part of it.
func AppendEntry(dst []byte, e Entry) []byte {
	tag := byte(e.Kind) | byte(e.Why)<<reasonShift
	if e.Exec {
		tag |= execBit
	}
	dst = append(dst, tag)
	switch e.Kind {
	case File:
		return append(binary.AppendUvarint(dst, uint64(e.Size)), e.Hash[:]...)
	case Symlink:
		return appendString(dst, e.Target)
	default:
		return dst
	}
}

// ReadEntry decodes an entry from the start of data, and returns how many bytes it took.
func ReadEntry(data []byte) (Entry, int, error) {
	r := reader{data: data}
	var e Entry
	r.entry(&e)
	return e, r.at, r.err
}

// AppendPath appends path, leaving out what it shares with the path before it.
func AppendPath(dst []byte, previous, path string) []byte {
	shared := sharedPrefix(previous, path)
	return appendString(binary.AppendUvarint(dst, uint64(shared)), path[shared:])
}

// ReadPath reverses [AppendPath], and returns how many bytes it took. The path is valid.
func ReadPath(data []byte, previous string) (string, int, error) {
	r := reader{data: data}
	path := r.path(previous)
	return path, r.at, r.err
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// reader decodes hostile input. After the first error it yields zeros.
type reader struct {
	data []byte
	at   int
	err  error
}

func (r *reader) require(ok bool) {
	if !ok {
		r.err, r.at = ErrMalformed, len(r.data)
	}
}

func (r *reader) number(limit uint64) uint64 {
	v, n := binary.Uvarint(r.data[r.at:])
	if n <= 0 || v > limit {
		r.require(false)
		return 0
	}
	r.at += n
	return v
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.data)-r.at {
		r.require(false)
		return make([]byte, n)
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *reader) text(limit uint64) []byte { return r.bytes(int(r.number(limit))) }

func (r *reader) path(previous string) string {
	path := previous[:r.number(uint64(len(previous)))] + string(r.text(MaxPath))
	r.require(ValidPath(path))
	return path
}

func (r *reader) entry(e *Entry) {
	tag := r.bytes(1)[0]
	kind, exec, why := Kind(tag&kindMask), tag&execBit != 0, Reason(tag>>reasonShift)
	r.require(kind <= Opaque && why <= Busy && (!exec || kind == File) && (why == 0 || kind == Opaque))
	if r.err != nil {
		return
	}
	e.Kind, e.Exec, e.Why = kind, exec, why
	switch kind {
	case File:
		e.Size = int64(r.number(MaxSize))
		e.Hash = Hash(r.bytes(len(e.Hash)))
	case Symlink:
		e.Target = string(r.text(MaxTarget))
		r.require(e.Target != "" && strings.IndexByte(e.Target, 0) < 0)
	default:
	}
}
