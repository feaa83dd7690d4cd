package patch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"testing"
)

func random(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func readers(bases ...[]byte) func(int) (io.ReaderAt, error) {
	return func(i int) (io.ReaderAt, error) {
		if i >= len(bases) {
			return nil, fs.ErrNotExist
		}
		return bytes.NewReader(bases[i]), nil
	}
}

func mustBuild(t *testing.T, want, ops []byte, bases ...[]byte) {
	t.Helper()
	got := bytes.Repeat([]byte{0xAA}, len(want))
	if err := Apply(got, ops, readers(bases...)); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the ops do not build their %d bytes: %v", len(want), err)
	}
}

// everyOp builds "hi\x00\x00\x00cdea" from the bases "" and "abcdef".
var everyOp = []byte{2<<2 + opLiteral, 'h', 'i', 3<<2 + opZeros, 3<<2 + opCopy, 1, 2, 1<<2 + opCopyNear, 9}

func TestApply(t *testing.T) {
	mustBuild(t, []byte("hi\x00\x00\x00cdea"), everyOp, nil, []byte("abcdef"))
	mustBuild(t, nil, nil)
}

func TestApplyRefusesBadOps(t *testing.T) {
	for name, ops := range map[string][]byte{
		"too little":         {3<<2 + opZeros},
		"too much":           {5<<2 + opZeros},
		"empty op":           {opZeros, 4<<2 + opZeros},
		"cut number":         {0x80},
		"overlong number":    bytes.Repeat([]byte{0xFF}, 11),
		"cut literal":        {4<<2 + opLiteral, 'a'},
		"cut copy":           {4<<2 + opCopy, 0},
		"near copy first":    {4<<2 + opCopyNear, 0},
		"before the base":    {2<<2 + opCopy, 0, 0, 2<<2 + opCopyNear, 5},
		"past the base":      {4<<2 + opCopy, 0, 3},
		"negative offset":    binary.AppendUvarint([]byte{4<<2 + opCopy, 0}, math.MaxUint64),
		"overflowing offset": binary.AppendUvarint([]byte{4<<2 + opCopy, 0}, math.MaxInt64),
		"negative base":      append(binary.AppendUvarint([]byte{4<<2 + opCopy}, math.MaxUint64), 0),
	} {
		err := Apply(make([]byte, 4), ops, readers([]byte("abcdef")))
		if !errors.Is(err, ErrMalformed) || errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

type brokenFile struct{}

func (brokenFile) ReadAt([]byte, int64) (int, error) { return 0, fs.ErrPermission }

func TestApplyPassesOnBaseErrors(t *testing.T) {
	ops := []byte{4<<2 + opCopy, 0, 0}
	if err := Apply(make([]byte, 4), ops, readers()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("open: got %v", err)
	}
	err := Apply(make([]byte, 4), ops, func(int) (io.ReaderAt, error) { return brokenFile{}, nil })
	if !errors.Is(err, fs.ErrPermission) {
		t.Errorf("read: got %v", err)
	}
}

// FuzzApply checks that success leaves nothing of what the output held before.
func FuzzApply(f *testing.F) {
	f.Add(everyOp, uint16(9))
	f.Fuzz(func(t *testing.T, ops []byte, size uint16) {
		bases := [][]byte{nil, []byte("abcdef")}
		if out := make([]byte, size); Apply(out, ops, readers(bases...)) == nil {
			mustBuild(t, out, ops, bases...)
		}
	})
}

func TestIsZero(t *testing.T) {
	for size := range 300 {
		b := make([]byte, size)
		if !IsZero(b) || size > 0 && IsZero(bytes.Repeat([]byte{1}, size)) {
			t.Fatalf("wrong for %d equal bytes", size)
		}
		for i := range b {
			if b[i] = 1; IsZero(b) {
				t.Fatalf("missed byte %d of %d", i, size)
			}
			b[i] = 0
		}
	}
}
