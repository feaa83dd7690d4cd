package bootstrap

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"runtime"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"
)

const (
	gzipBlock = 512 << 10
	gzipLevel = 5
)

// parallelGzip deflates blocks side by side and joins them into one gzip
// member, so that one checksum covers the whole and any truncation fails it.
func parallelGzip(ctx context.Context, data []byte) ([]byte, error) {
	blocks := make([]bytes.Buffer, len(data)/gzipBlock+1)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range blocks {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			w, err := flate.NewWriter(&blocks[i], gzipLevel)
			if err != nil {
				return err
			}
			if _, err := w.Write(data[i*gzipBlock : min((i+1)*gzipBlock, len(data))]); err != nil {
				return err
			}
			if i < len(blocks)-1 {
				return w.Flush() // Ends on a byte boundary, with the stream still open.
			}
			return w.Close()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	out := []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff} // RFC 1952: deflate, no name, no time
	for i := range blocks {
		out = append(out, blocks[i].Bytes()...)
	}
	out = binary.LittleEndian.AppendUint32(out, crc32.ChecksumIEEE(data))
	return binary.LittleEndian.AppendUint32(out, uint32(len(data))), nil
}
