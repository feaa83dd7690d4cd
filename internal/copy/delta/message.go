package delta

import (
	"fmt"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/manifest"
)

// form is how a record carries its content.
type form uint8

const (
	bare      form = iota // there is none, or the path already has it
	reference             // the receiver finds it by hash
	whole                 // in the block
	patched               // operations on the baseline's version, in the block
	piece                 // a stretch of a large file: the whole block
	chunked               // operations on the bases that build such a stretch: the whole block
)

// record is one path in a segment. A large file takes one segment for each
// stretch, in order, and its hash need be right only in the last.
type record struct {
	Path string
	New  manifest.Entry
	Attrs
	form form
	// offset and length place the content in the segment's block.
	offset, length int
	// at and span place a stretch in its file.
	at   int64
	span int
}

func (r *record) last() bool { return r.at+int64(r.span) == r.New.Size }

// Code implements codec.Value.
func (r *record) Code(c *codec.Codec) {
	c.Path(&r.Path)
	c.Entry(&r.New)
	if c.Bool(&r.HasPerm); r.HasPerm {
		codec.Uint(c, &r.Perm)
	}
	if c.Bool(&r.HasMtime); r.HasMtime {
		c.Int(&r.Mtime)
	}
	codec.Uint(c, &r.form)
	c.Require(r.form <= chunked && r.Perm <= 0o777 && r.New.Kind != manifest.Opaque && (r.form == bare || r.New.Kind == manifest.File))
	switch r.form {
	case whole, patched:
		c.Require(r.New.Size <= smallFile)
	case piece, chunked:
		codec.Uint(c, &r.at)
		codec.Uint(c, &r.span)
		c.Require(r.span > 0 && r.span <= block.MaxSize && r.at <= r.New.Size-int64(r.span))
	default:
	}
}

// maxRecords bounds the records of one segment.
const maxRecords = 1 << 15

// records codes where each content lies as the gap after the one before, which is mostly none.
type records []record

// Code implements codec.Value.
func (rs *records) Code(c *codec.Codec) {
	end, count := 0, 0
	codec.Slice(c, (*[]record)(rs), func(r *record) {
		count++
		c.Require(count <= maxRecords)
		r.Code(c)
		if r.form != whole && r.form != patched {
			return
		}
		gap, length := int64(r.offset-end), int(r.New.Size)
		if c.Int(&gap); r.form == patched {
			length = r.length
			codec.Uint(c, &length)
		}
		c.Require(gap >= -int64(end) && gap <= block.MaxSize && length <= block.MaxSize)
		if c.Decoding() {
			r.offset, r.length = end+int(gap), length
		}
		end = r.offset + r.length
	})
}

// segment is the unit that is compressed, sent, stored and written independently.
type segment struct {
	records records
	body    block.Block
}

// encode returns the message for s, in a buffer from bufpool.
func (s *segment) encode() []byte {
	head := block.Compress(codec.Append(nil, &s.records), min(max(s.body.Level, block.Light), block.Default))
	defer bufpool.Put(head.Data)
	const framing = 64
	message := bufpool.Get(len(head.Data) + len(s.body.Data) + framing)[:0]
	return codec.Append(codec.Append(message, &head), &s.body)
}

// decodeSegment checks that every record lies within the body, which aliases message.
func decodeSegment(message []byte) (segment, error) {
	var s segment
	var head block.Block
	if err := codec.Decode(message, codec.Func(func(c *codec.Codec) { head.Code(c); s.body.Code(c) })); err != nil {
		return s, err
	}
	raw, err := head.Decompress()
	if err != nil {
		return s, err
	}
	defer bufpool.Put(raw)
	if err := codec.Decode(raw, &s.records); err != nil {
		return s, err
	}
	for _, r := range s.records {
		stretch := r.form == piece || r.form == chunked
		if r.offset+r.length > s.body.Size || stretch && len(s.records) > 1 || r.form == piece && r.span != s.body.Size {
			return s, codec.ErrMalformed
		}
	}
	return s, nil
}

// base is a file of the receiver's that chunks are copied from.
type base struct {
	Path string
	// Partial means what an interrupted transfer staged for Path, not the baseline's file.
	Partial bool
	// Wanted asks for its chunk list.
	Wanted bool
}

// Code implements codec.Value.
func (b *base) Code(c *codec.Codec) {
	c.Path(&b.Path)
	c.Bool(&b.Partial)
	c.Bool(&b.Wanted)
}

func expect(peer Peer, kind wire.Kind, into codec.Value) error {
	got, body, err := peer.Recv()
	if err != nil {
		return err
	}
	if got != kind {
		return Violation(fmt.Errorf("message %d where %d was due", got, kind))
	}
	return Violation(codec.Decode(body, into))
}

// Violation reports that the other end broke the protocol. It passes nil through.
func Violation(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.New(fault.Failed, "protocol", "the other end sent what sow does not accept",
		"run the same command again; if it fails the same way, do not trust this remote").Because(cause)
}
