package gitsync

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
)

// Git compresses each object of a pack by itself. With that undone, zstd over the whole pack takes
// about a third off it. Such a pack is this mark, in place of git's own, and then the zstd stream.
// The remote keeps the objects uncompressed, and its git makes the index.
const inflatedMark = "sowz"

const (
	// maxInflatable is the largest pack that is worth it. For larger ones, making the index eats the gain.
	maxInflatable = 32 << 20
	// maxInflated bounds the content that is stored uncompressed. Objects past it stay as they are.
	maxInflated   = 128 << 20
	inflateWindow = 8 << 20
)

// The layout of a pack, from git's gitformat-pack.
const (
	packHeaderSize        = 12
	offsetDelta, refDelta = 6, 7
)

// sendInflated sends the pack at path, unless the link proves near. It
// starts on the work before it asks, since the answer may have to wait for the connection.
func (r *repo) sendInflated(ctx context.Context, w io.Writer, path string, distant func() bool) (sent bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	ahead := newSpool(ctx)
	go func() { ahead.close(r.writeInflated(ahead, path)) }()
	defer func() {
		cancel()
		_ = ahead.drain(io.Discard)
	}()
	if !distant() {
		return false, nil
	}
	return true, ahead.drain(w)
}

func (r *repo) writeInflated(w io.Writer, path string) error {
	pack, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, inflatedMark); err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(w,
		zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithWindowSize(inflateWindow), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	algorithm := crypto.SHA1
	if r.sha256() {
		algorithm = crypto.SHA256
	}
	return errors.Join(inflatePack(encoder, pack, algorithm, maxInflated), encoder.Close())
}

// addInflated adds a pack that sendInflated sent, whose mark has been read.
func (r *repo) addInflated(compressed io.Reader) error {
	pack, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(inflateWindow))
	if err != nil {
		return err
	}
	defer pack.Close()
	return r.indexPack(pack, "--fix-thin")
}

// inflatePack writes a pack again, with up to budget bytes of its objects stored uncompressed.
func inflatePack(w io.Writer, pack []byte, algorithm crypto.Hash, budget int) error {
	checksum := algorithm.New()
	out := bufio.NewWriter(io.MultiWriter(w, checksum))
	entries := bytes.NewReader(pack[:len(pack)-algorithm.Size()])
	f := inflater{pack: pack, in: entries, idSize: algorithm.Size(), budget: budget, offsets: map[int]int{}}
	f.stored, _ = zlib.NewWriterLevel(nil, zlib.NoCompression)
	f.copy(packHeaderSize)
	for written := 0; ; {
		n, err := f.entry.WriteTo(out)
		if written += int(n); err != nil {
			return err
		}
		if f.in.Len() == 0 {
			break
		}
		if err := f.next(written); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err := w.Write(checksum.Sum(nil))
	return err
}

// inflater rewrites the entries of a pack that the local git has made.
type inflater struct {
	pack           []byte
	in             *bytes.Reader
	idSize, budget int
	// offsets has the new offset of each entry, by its old one.
	offsets map[int]int
	// entry is the one that was last rewritten.
	entry  bytes.Buffer
	stored *zlib.Writer
	// content is kept for its buffers.
	content io.ReadCloser
}

func (f *inflater) position() int { return int(f.in.Size()) - f.in.Len() }

func (f *inflater) copy(size int) { _, _ = io.CopyN(&f.entry, f.in, int64(size)) }

// next rewrites one entry, which is to stand at offset.
func (f *inflater) next(offset int) error {
	start := f.position()
	f.offsets[start] = offset
	// An entry starts with a varint, whose first byte has the type between the low bits of the size and the rest.
	header, length := binary.Uvarint(f.pack[start:])
	kind, size := header>>4&7, int(header>>7<<4|header&15)
	f.copy(length)
	switch kind {
	case offsetDelta:
		f.entry.Write(encodeDistance(offset - f.offsets[start-f.distance()]))
	case refDelta:
		f.copy(f.idSize)
	}
	start = f.position()
	if size >= f.budget {
		err := f.inflate(io.Discard)
		f.entry.Write(f.pack[start:f.position()])
		return err
	}
	f.budget -= size
	f.stored.Reset(&f.entry)
	return errors.Join(f.inflate(f.stored), f.stored.Close())
}

func (f *inflater) inflate(to io.Writer) (err error) {
	if used, ok := f.content.(zlib.Resetter); ok {
		err = used.Reset(f.in, nil)
	} else {
		f.content, err = zlib.NewReader(f.in)
	}
	if err == nil {
		_, err = io.Copy(to, f.content)
	}
	return err
}

// distance reads how far before a delta its base stands.
func (f *inflater) distance() int {
	for n := -1; ; {
		b, _ := f.in.ReadByte()
		n = (n+1)<<7 | int(b&0x7f)
		if b < 0x80 {
			return n
		}
	}
}

func encodeDistance(n int) []byte {
	encoded := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		n--
		encoded = append([]byte{0x80 | byte(n&0x7f)}, encoded...)
	}
	return encoded
}
