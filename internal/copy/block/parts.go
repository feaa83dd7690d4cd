package block

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/pierrec/lz4/v4"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/patch"
)

// A Fast block is cut into parts, so that one file can be read back without the rest. Its data
// is where each part ends, in four bytes, and then the parts, each an LZ4 block, or empty for zeros.
const (
	partSize = 64 << 10
	endSize  = 4
)

func countParts(size int) int { return (size + partSize - 1) / partSize }

var compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}

func encodeParts(raw []byte) []byte {
	compressor := compressors.Get().(*lz4.Compressor)
	defer compressors.Put(compressor)
	parts := countParts(len(raw))
	data := bufpool.Get(parts*(endSize+lz4.CompressBlockBound(partSize)-partSize) + len(raw))
	end := parts * endSize
	for i := range parts {
		if part := raw[i*partSize : min((i+1)*partSize, len(raw))]; !patch.IsZero(part) {
			// With that much room it cannot fail.
			n, _ := compressor.CompressBlock(part, data[end:])
			end += n
		}
		binary.LittleEndian.PutUint32(data[i*endSize:], uint32(end))
	}
	return data[:end]
}

// decodeParts fills raw from data, which starts at the given position in its block. ends has each part's.
func decodeParts(raw, ends, data []byte, position int) error {
	for ; len(raw) > 0; ends = ends[endSize:] {
		size, length := min(len(raw), partSize), int(binary.LittleEndian.Uint32(ends))-position
		if length < 0 || length > len(data) {
			return ErrMalformed
		}
		if length == 0 {
			clear(raw[:size])
		} else if n, err := lz4.UncompressBlock(data[:length], raw[:size:size]); err != nil || n != size {
			return ErrMalformed
		}
		raw, data, position = raw[size:], data[length:], position+length
	}
	if len(data) > 0 {
		return ErrMalformed
	}
	return nil
}

// Extract reads, from the data of a Fast block of the given size, only the parts that hold the bytes
// from start to end. It returns their content, in a buffer from bufpool, and where in the block that starts.
func Extract(data *io.SectionReader, size, start, end int) (content []byte, at int, err error) {
	ends := make([]byte, countParts(size)*endSize)
	if _, err := data.ReadAt(ends, 0); err != nil {
		return nil, 0, err
	}
	endOf := func(parts int) int {
		if parts == 0 {
			return len(ends)
		}
		return int(binary.LittleEndian.Uint32(ends[(parts-1)*endSize:]))
	}
	first, last := start/partSize, countParts(end)
	from, to := endOf(first), endOf(last)
	if from > to || int64(to) > data.Size() {
		return nil, 0, ErrMalformed
	}
	parts := bufpool.Get(to - from)
	defer bufpool.Put(parts)
	if _, err := data.ReadAt(parts, int64(from)); err != nil {
		return nil, 0, err
	}
	content = bufpool.Get(min(last*partSize, size) - first*partSize)
	return content, first * partSize, decodeParts(content, ends[first*endSize:], parts, from)
}
