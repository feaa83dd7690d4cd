package block

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/sow/sow/internal/base/bufpool"
)

// chainWindow is how far back a block of a chain can refer.
const chainWindow = 16 << 20

// Place says whether a block stands alone, or continues the zstd frame of those before it.
type Place uint8

// The places.
const (
	Alone Place = iota
	First
	Next
)

// Chain compresses blocks one after another, so that each can refer to those
// before it. That finds what large files have in common, but takes only one core.
// The zero value is ready to use.
type Chain struct {
	level   Level
	encoder *zstd.Encoder
	out     bytes.Buffer
}

// Level returns the level of the last block, or Raw.
func (c *Chain) Level() Level { return c.level }

// Compress adds a block at a zstd level. A change of level starts a new chain. Data is from bufpool.
func (c *Chain) Compress(raw []byte, level Level) Block {
	b := Block{Level: level, Place: Next, Size: len(raw)}
	if c.level != level {
		c.level, b.Place = level, First
		c.encoder = newEncoder(level, zstd.WithWindowSize(chainWindow))
		c.encoder.Reset(&c.out)
	}
	// Writing to a buffer cannot fail.
	_, _ = c.encoder.Write(raw)
	_ = c.encoder.Flush()
	b.Data = append(bufpool.Get(c.out.Len())[:0], c.out.Bytes()...)
	c.out.Reset()
	return b
}

// ChainReader decompresses the blocks of chains, in their order. The zero value is ready to use.
type ChainReader struct {
	decoder *zstd.Decoder
	in      bytes.Reader
	intact  bool
}

// Decompress is [Block.Decompress] for a block of a chain. After a failure, all fail until the next chain.
func (r *ChainReader) Decompress(b Block) ([]byte, error) {
	r.in.Reset(b.Data)
	if b.Place == First {
		if r.decoder == nil {
			// With one worker it starts no goroutine, and reads no further than it must.
			r.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(chainWindow))
		}
		r.intact = r.decoder.Reset(struct{ io.Reader }{&r.in}) == nil
	}
	if r.intact {
		raw := bufpool.Get(b.Size)
		if _, err := io.ReadFull(r.decoder, raw); err == nil && r.in.Len() == 0 {
			return raw, nil
		}
	}
	r.intact = false
	return nil, ErrMalformed
}
