package patch

import (
	"encoding/binary"
	"io"

	"github.com/sow/sow/chunker"
	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
)

// chunk identifies content well enough to propose a copy.
type chunk struct {
	length      int
	fingerprint uint64 // xxhash64
}

// recordSize is the size of an encoded chunk: length-1 in 2 bytes and the
// fingerprint in 8, little-endian.
const recordSize = 10

// Signature lists the chunks of a file. The zero value is that of an empty file.
type Signature struct {
	records []byte
	size    int64
}

// Sign reads r to its end and returns its signature.
func Sign(r io.Reader) (*Signature, error) {
	buf := bufpool.Get(1 << 20)
	defer bufpool.Put(buf)
	m := (*Index)(nil).NewMatcher()
	// The wrapper hides a file's WriteTo, which would read in small pieces.
	if _, err := io.CopyBuffer(m, struct{ io.Reader }{r}, buf); err != nil {
		return nil, err
	}
	return m.Signature(), nil
}

// Size returns the length of the file.
func (s *Signature) Size() int64 { return s.size }

// Code implements codec.Value. A decoded signature does not alias its input.
func (s *Signature) Code(c *codec.Codec) {
	if !c.Decoding() {
		c.Bytes(&s.records)
		return
	}
	*s = Signature{}
	c.Bytes(&s.records)
	c.Require(len(s.records)%recordSize == 0)
	for i := range s.count() {
		length := s.chunk(i).length
		c.Require(length > chunker.MinSize || i == s.count()-1)
		s.size += int64(length)
	}
	s.records = append([]byte(nil), s.records...)
}

func (s *Signature) count() int { return len(s.records) / recordSize }

func (s *Signature) chunk(i int) chunk {
	record := s.records[i*recordSize:][:recordSize]
	return chunk{int(binary.LittleEndian.Uint16(record)) + 1, binary.LittleEndian.Uint64(record[2:])}
}

func (s *Signature) add(c chunk) {
	s.records = binary.LittleEndian.AppendUint16(s.records, uint16(c.length-1))
	s.records = binary.LittleEndian.AppendUint64(s.records, c.fingerprint)
	s.size += int64(c.length)
}
