// Package block compresses buffers independently of each other, so that many can be worked on at once, or in a chain.
package block

import (
	"errors"
	"sync"

	"github.com/klauspost/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
)

// MaxSize is the most that a block may hold, uncompressed.
const MaxSize = 16 << 20

// ErrMalformed reports a block that does not decompress to its stated size.
var ErrMalformed = errors.New("malformed compressed block")

// Level is how hard a block was compressed. From Light on, its data is zstd.
type Level uint8

// The levels, from fastest to smallest.
const (
	Raw  Level = iota
	Fast       // LZ4
	Light
	Default
	Better
	Best
)

// Block is compressed data.
type Block struct {
	Level Level
	Place Place
	// Size is the length of the data once decompressed.
	Size int
	Data []byte
}

// Code implements codec.Value.
func (b *Block) Code(c *codec.Codec) {
	codec.Uint(c, &b.Level)
	codec.Uint(c, &b.Place)
	codec.Uint(c, &b.Size)
	c.Bytes(&b.Data)
	c.Require(b.Level <= Best && b.Place <= Next && b.Size <= MaxSize)
}

// Compress returns raw at level, or as it is if that saves next to nothing. Data is from bufpool.
func Compress(raw []byte, level Level) Block {
	if level != Raw && len(raw) > 0 && (level < Better || Promising(raw)) {
		b := Force(raw, level)
		if len(b.Data) < len(raw)-len(raw)/64 {
			return b
		}
		bufpool.Put(b.Data)
	}
	return Block{Size: len(raw), Data: append(bufpool.Get(len(raw))[:0], raw...)}
}

// Promising guesses, at a fraction of the cost of the slow levels, whether raw compresses.
func Promising(raw []byte) bool {
	const sample, stride = 8 << 10, 64 << 10
	for at := 0; at < len(raw); at += stride {
		if compress.Estimate(raw[at:min(at+sample, len(raw))]) > 0.05 {
			return true
		}
	}
	return len(raw) <= stride || s2.EstimateBlockSize(raw) >= 0
}

// Force compresses raw at a level other than Raw, whatever that saves. Data is from bufpool.
func Force(raw []byte, level Level) Block {
	if level == Fast {
		return Block{Level: level, Size: len(raw), Data: encodeParts(raw)}
	}
	b := Block{Level: level, Size: len(raw), Data: bufpool.Get(s2.MaxEncodedLen(len(raw)))}
	encoder := takeEncoder(level)
	b.Data = encoder.EncodeAll(raw, b.Data[:0])
	returnEncoder(level, encoder)
	return b
}

// Span returns how much to put in one block at a level. Large blocks compress
// better, and small ones leave sooner and take less memory.
func (l Level) Span() int {
	switch l {
	case Best:
		return 8 << 20
	case Better:
		return 4 << 20
	case Default:
		return 2 << 20
	default:
		return 1 << 20
	}
}

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(MaxSize), zstd.WithDecodeAllCapLimit(true))
	return d
})

// Decompress returns the content of a block that stands alone, in a buffer from bufpool. It is safe on hostile data.
func (b Block) Decompress() ([]byte, error) {
	if b.Place != Alone {
		return nil, ErrMalformed
	}
	raw := bufpool.Get(b.Size)
	var err error
	switch b.Level {
	case Raw:
		raw = append(raw[:0], b.Data...)
	case Fast:
		head := countParts(b.Size) * endSize
		if head > len(b.Data) {
			return nil, ErrMalformed
		}
		err = decodeParts(raw, b.Data[:head], b.Data[head:], head)
	default:
		raw, err = decoder().DecodeAll(b.Data, raw[:0])
	}
	if err != nil || len(raw) != b.Size {
		return nil, ErrMalformed
	}
	return raw, nil
}
