package block

import (
	"sync"
	"weak"

	"github.com/klauspost/compress/zstd"
)

// idle has the encoders that are not in use, until the next collection. A sync.Pool would keep one of each level for each core.
var idle struct {
	sync.Mutex
	byLevel [Best + 1][]weak.Pointer[zstd.Encoder]
}

func takeEncoder(level Level) *zstd.Encoder {
	idle.Lock()
	defer idle.Unlock()
	for list := &idle.byLevel[level]; len(*list) > 0; {
		last := len(*list) - 1
		encoder := (*list)[last].Value()
		*list = (*list)[:last]
		if encoder != nil {
			return encoder
		}
	}
	return newEncoder(level, zstd.WithWindowSize(max(level.Span(), 2<<20)), zstd.WithLowerEncoderMem(true))
}

func returnEncoder(level Level, encoder *zstd.Encoder) {
	idle.Lock()
	defer idle.Unlock()
	idle.byLevel[level] = append(idle.byLevel[level], weak.Make(encoder))
}

func newEncoder(level Level, options ...zstd.EOption) *zstd.Encoder {
	// The options are constant and valid.
	encoder, _ := zstd.NewWriter(nil, append(options, zstd.WithEncoderLevel(zstd.SpeedFastest+zstd.EncoderLevel(level-Light)),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))...)
	return encoder
}

// Memory returns about how many bytes it takes to compress a block of the level's span, with the block itself.
func (l Level) Memory() int64 {
	return [...]int64{Raw: 2 << 20, Fast: 2 << 20, Light: 4 << 20, Default: 6 << 20, Better: 14 << 20, Best: 46 << 20}[l]
}
