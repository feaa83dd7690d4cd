package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/manifest"
)

var errDamaged = errors.New("the shard is not what its name says")

// ListPaths returns the Listing of a shard that holds paths.
func ListPaths(paths []string) manifest.Hash {
	return manifest.Sum([]byte(strings.Join(paths, "\x00")))
}

// Shard downloads a shard, and calls offer for each file in it. offer returns false if the content is wrong.
func (d *Downloader) Shard(ctx context.Context, t Ticket, offer func(path string, content io.Reader) bool) Outcome {
	return d.Get(ctx, t, func(packed io.Reader) error {
		archive, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(block.MaxSize))
		if err != nil {
			return err
		}
		defer archive.Close()
		var paths []string
		sound := true
		err = readTar(io.LimitReader(archive, t.Limit), func(path string, content io.Reader) {
			paths = append(paths, path)
			sound = offer(path, content) && sound
		})
		if err == nil && (!sound || ListPaths(paths) != t.Listing) {
			return errDamaged
		}
		return err
	})
}

// readTar reads the GNU tar of plain files that package pack writes for a shard. It stands in for
// archive/tar, which imports os/user: that would tie an agent that is built with cgo to one C library.
func readTar(archive io.Reader, file func(path string, content io.Reader)) error {
	const blockSize, nameEnd, sizeAt, sizeEnd, typeAt = 512, 100, 124, 136, 156
	const plainFile, longName, end = '0', 'L', 0
	header := make([]byte, blockSize)
	var path string
	for {
		if _, err := io.ReadFull(archive, header); err != nil || header[typeAt] == end {
			return err
		}
		size, err := strconv.ParseInt(untilNUL(header[sizeAt:sizeEnd]), 8, 64)
		if err != nil || size < 0 {
			return errDamaged
		}
		content := &io.LimitedReader{R: archive, N: size}
		switch header[typeAt] {
		case longName:
			name, err := io.ReadAll(io.LimitReader(content, manifest.MaxPath))
			if err != nil {
				return err
			}
			path = untilNUL(name)
		case plainFile:
			if path == "" {
				path = untilNUL(header[:nameEnd])
			}
			file(path, content)
			path = ""
		default:
			return errDamaged
		}
		padding := -size & (blockSize - 1)
		if _, err := io.CopyN(io.Discard, archive, content.N+padding); err != nil {
			return err
		}
	}
}

func untilNUL(field []byte) string {
	text, _, _ := bytes.Cut(field, []byte{0})
	return string(text)
}
