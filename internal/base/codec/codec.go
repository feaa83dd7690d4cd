// Package codec is the binary encoding of messages and stored records.
//
// A type describes its fields once, in a Code method, which serves both
// directions. A plain [Message] needs none. Decoding treats its input as hostile:
// errors are sticky, and memory grows only with the input that is really there.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports input that is truncated, out of range or too long.
var ErrMalformed = errors.New("malformed data")

// Value is a type that can be encoded and decoded.
type Value interface {
	Code(c *Codec)
}

// Func adapts a function to a Value.
type Func func(c *Codec)

// Code calls f.
func (f Func) Code(c *Codec) { f(c) }

// Codec appends fields to a buffer, or reads them from one.
type Codec struct {
	buf      []byte
	decoding bool
	failed   bool
	// path is the last one coded, and pathBytes the length of all that were decoded.
	path      string
	pathBytes int
}

// Append appends the encoding of v to dst. It does not write to v.
func Append(dst []byte, v Value) []byte {
	c := Codec{buf: dst}
	v.Code(&c)
	return c.buf
}

// Decode fills v from data, all of which must be used. Byte slices in v alias data.
func Decode(data []byte, v Value) error {
	rest, err := DecodePrefix(data, v)
	if err == nil && len(rest) > 0 {
		return ErrMalformed
	}
	return err
}

// DecodePrefix fills v from the start of data and returns what follows it.
func DecodePrefix(data []byte, v Value) ([]byte, error) {
	c := Codec{buf: data, decoding: true}
	v.Code(&c)
	if c.failed {
		return nil, ErrMalformed
	}
	return c.buf, nil
}

// Decoding reports whether fields are being filled rather than written.
func (c *Codec) Decoding() bool { return c.decoding }

// Failed reports whether decoding has met malformed input.
func (c *Codec) Failed() bool { return c.failed }

// Remaining returns the number of bytes left to decode.
func (c *Codec) Remaining() int { return len(c.buf) }

// Require marks the input as malformed unless ok. It does nothing when encoding.
func (c *Codec) Require(ok bool) {
	if c.decoding && !ok {
		c.failed, c.buf = true, nil
	}
}

func (c *Codec) uvarint(v uint64) uint64 {
	if !c.decoding {
		c.buf = binary.AppendUvarint(c.buf, v)
		return v
	}
	v, n := binary.Uvarint(c.buf)
	if n <= 0 {
		c.Require(false)
		return 0
	}
	c.buf = c.buf[n:]
	return v
}

func (c *Codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.Require(false)
		return nil
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken
}

// Uint codes a number that is never negative.
func Uint[T ~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, v *T) {
	n := c.uvarint(uint64(*v))
	if c.decoding {
		c.Require(T(n) >= 0 && uint64(T(n)) == n)
		if !c.failed {
			*v = T(n)
		}
	}
}

// Int codes a signed number.
func (c *Codec) Int(v *int64) {
	n := c.uvarint(uint64(*v<<1) ^ uint64(*v>>63))
	if c.decoding {
		*v = int64(n>>1) ^ -int64(n&1)
	}
}

// Bool codes a flag.
func (c *Codec) Bool(v *bool) {
	var n uint64
	if *v {
		n = 1
	}
	n = c.uvarint(n)
	if c.decoding {
		c.Require(n <= 1)
		*v = n == 1
	}
}

// Fixed codes exactly len(v) bytes.
func (c *Codec) Fixed(v []byte) {
	if c.decoding {
		copy(v, c.take(uint64(len(v))))
	} else {
		c.buf = append(c.buf, v...)
	}
}

// Bytes codes a byte slice. When decoded, it aliases the input.
func (c *Codec) Bytes(v *[]byte) {
	if n := c.uvarint(uint64(len(*v))); c.decoding {
		*v = c.take(n)
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// String codes a string of arbitrary bytes.
func (c *Codec) String(v *string) {
	if n := c.uvarint(uint64(len(*v))); c.decoding {
		*v = string(c.take(n))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// Strings codes a list of strings.
func (c *Codec) Strings(v *[]string) { Slice(c, v, c.String) }

// MaxItems bounds the length of any one list.
const MaxItems = 1 << 24

// count codes the length of a list. An item must take at least one byte.
func (c *Codec) count(length int) int {
	n := c.uvarint(uint64(length))
	c.Require(n <= uint64(len(c.buf)) && n <= MaxItems)
	return int(n)
}

// Slice codes a list, calling item for each element.
func Slice[T any](c *Codec, v *[]T, item func(*T)) {
	count := c.count(len(*v))
	if c.decoding {
		*v = nil
	}
	for i := 0; i < count && !c.failed; i++ {
		if c.decoding {
			*v = append(*v, *new(T))
		}
		item(&(*v)[i])
	}
}

// Values codes a list of Values.
func Values[T any, P interface {
	*T
	Value
}](c *Codec, v *[]T) {
	Slice(c, v, func(item *T) { P(item).Code(c) })
}
