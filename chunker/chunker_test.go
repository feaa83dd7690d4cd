package chunker

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func lengths(data []byte, cut func([]byte) int) []int {
	var all []int
	for len(data) > 0 {
		n := cut(data)
		all, data = append(all, n), data[n:]
	}
	return all
}

// plainCut follows the package comment word for word.
func plainCut(data []byte) int {
	var hash uint64
	for n := MinSize - 63; n <= min(len(data), MaxSize); n++ {
		hash = hash<<1 + gear[data[n-1]]
		if n > MinSize && (hash>>(64-14) == 0 || n > NormalSize && hash>>(64-10) == 0) {
			return n
		}
	}
	return min(len(data), MaxSize)
}

// Stored chunk lists depend on these boundaries.
func TestBoundariesArePinned(t *testing.T) {
	data := slices.Concat(random(100000), make([]byte, 140000), random(20000))
	want := []int{8445, 8476, 8660, 8226, 4452, 8234, 8479, 9292, 9032, 5704, 8363, 11102, 65536, 65536, 10753, 9079, 8993, 1638}
	if got := lengths(data, Cut); !slices.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestCutFollowsItsDefinition(t *testing.T) {
	data := random(8 << 20)
	if !slices.Equal(lengths(data, Cut), lengths(data, plainCut)) {
		t.Error("the boundaries differ")
	}
	for end := range 3 * NormalSize {
		if got, want := Cut(data[:end]), plainCut(data[:end]); got != want {
			t.Fatalf("of %d bytes: got %d, want %d", end, got, want)
		}
	}
}

func TestInsertionsChangeLittle(t *testing.T) {
	const insertions, spacing = 200, 150000
	before := random(insertions * spacing)
	var after []byte
	for part := range slices.Chunk(before, spacing) {
		after = append(append(after, part...), before[:100]...)
	}
	known := map[string]bool{}
	var changed int
	for _, data := range [][]byte{before, after} {
		changed = 0
		for _, n := range lengths(data, Cut) {
			if !known[string(data[:n])] {
				known[string(data[:n])] = true
				changed += n
			}
			data = data[n:]
		}
	}
	t.Logf("%d bytes change for each insertion; chunks average %d", changed/insertions, len(before)/len(lengths(before, Cut)))
	if changed/insertions > 12000 {
		t.Fail()
	}
}

func readLengths(r *Reader) ([]int, error) {
	var all []int
	for {
		chunk, err := r.Next()
		if err != nil {
			return all, err
		}
		all = append(all, len(chunk))
	}
}

func TestReaderMatchesCut(t *testing.T) {
	r := NewReader(nil)
	for _, size := range []int{0, 1, MinSize, MaxSize, bufferSize, 3*bufferSize + 1} {
		data := random(size)
		for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			r.Reset(split(bytes.NewReader(data)))
			if got, err := readLengths(r); !errors.Is(err, io.EOF) || !slices.Equal(got, lengths(data, Cut)) {
				t.Errorf("%d bytes: got %v, %v", size, got, err)
			}
		}
	}
}

func TestReadErrorMakesNoFalseChunk(t *testing.T) {
	data := random(300000)
	got, err := readLengths(NewReader(io.MultiReader(bytes.NewReader(data[:200000]), iotest.ErrReader(io.ErrUnexpectedEOF))))
	if !errors.Is(err, io.ErrUnexpectedEOF) || len(got) == 0 || !slices.Equal(got, lengths(data, Cut)[:len(got)]) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzCut(f *testing.F) {
	f.Add(random(5000), uint8(4))
	f.Add([]byte{0}, uint8(255))
	f.Fuzz(func(t *testing.T, unit []byte, repeats uint8) {
		data := bytes.Repeat(unit, int(repeats))
		if got, want := Cut(data), plainCut(data); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	})
}

func BenchmarkCut(b *testing.B) {
	data := random(16 << 20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		lengths(data, Cut)
	}
}
