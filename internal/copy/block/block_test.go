package block

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/sow/sow/internal/base/codec"
)

var text = bytes.Repeat([]byte("a line that comes again and again\n"), 4000)

func TestEachLevelShrinksTextAndLeavesNoise(t *testing.T) {
	noise := make([]byte, 200<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for level := Raw; level <= Best; level++ {
		for _, c := range []struct {
			raw  []byte
			want Level
		}{{nil, Raw}, {noise, Raw}, {text, level}} {
			b := Compress(c.raw, level)
			if got, err := b.Decompress(); err != nil || !bytes.Equal(got, c.raw) {
				t.Errorf("level %d, %d bytes: came back as %d, %v", level, len(c.raw), len(got), err)
			}
			if b.Level != c.want || b.Level != Raw && len(b.Data) > len(c.raw)/10 {
				t.Errorf("level %d made %d bytes into %d at level %d", level, len(c.raw), len(b.Data), b.Level)
			}
		}
	}
}

func TestABlockOfAnotherSizeThanStatedIsRefused(t *testing.T) {
	for _, level := range []Level{Raw, Fast, Light} {
		for _, size := range []int{0, len(text) - 1, len(text) + 1} {
			b := Compress(text, level)
			b.Size = size
			if _, err := b.Decompress(); !errors.Is(err, ErrMalformed) {
				t.Errorf("level %d, size %d: %v", level, size, err)
			}
		}
	}
}

func TestABombIsRefusedInLittleMemory(t *testing.T) {
	for _, level := range []Level{Fast, Light} {
		bomb := Force(make([]byte, 2*MaxSize), level)
		if err := codec.Decode(codec.Append(nil, &bomb), new(Block)); !errors.Is(err, codec.ErrMalformed) {
			t.Errorf("level %d, with its true size: %v", level, err)
		}
		bomb.Size = 1000
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := bomb.Decompress()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrMalformed) || used > MaxSize/2 {
			t.Errorf("level %d: %v, with %d bytes allocated", level, err, used)
		}
	}
}

func FuzzDecompress(f *testing.F) {
	for _, level := range []Level{Raw, Fast, Light} {
		b := Compress(text[:500], level)
		f.Add(codec.Append(nil, &b))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var b Block
		if codec.Decode(data, &b) != nil {
			return
		}
		if raw, err := b.Decompress(); err == nil && (len(raw) != b.Size || len(raw) > MaxSize) {
			t.Errorf("%d bytes from a block of %d", len(raw), b.Size)
		}
	})
}
