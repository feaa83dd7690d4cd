package codec

import (
	"reflect"

	"github.com/sow/sow/manifest"
)

// Message returns the Value of what pointer points to. Unless that has a Code method, its
// encoding follows from its type: a struct is its fields, which must all be exported, and a
// slice its items. Numbers are never negative. A type with a method Valid() bool is checked by it.
//
// It is for the wire, whose ends are one build. A stored format must have a Code method, so
// that no edit of a struct changes it.
func Message(pointer any) Value {
	if v, ok := pointer.(Value); ok {
		return v
	}
	return Func(func(c *Codec) { c.field(pointer) })
}

func (c *Codec) field(pointer any) {
	switch v := pointer.(type) {
	case Value:
		v.Code(c)
	case *bool:
		c.Bool(v)
	case *string:
		c.String(v)
	case *[]byte:
		c.Bytes(v)
	case *manifest.Hash:
		c.Hash(v)
	case *[]manifest.Entry:
		Slice(c, v, c.Entry)
	case *[]manifest.Move:
		c.Moves(v)
	default:
		c.byKind(reflect.ValueOf(pointer).Elem())
	}
	if v, ok := pointer.(interface{ Valid() bool }); ok && c.decoding {
		c.Require(v.Valid())
	}
}

func (c *Codec) byKind(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			c.field(v.Field(i).Addr().Interface())
		}
	case v.Kind() == reflect.Slice:
		count := c.count(v.Len())
		if c.decoding {
			v.SetZero()
		}
		for i := 0; i < count && !c.failed; i++ {
			if c.decoding {
				v.Grow(1)
				v.SetLen(i + 1)
			}
			c.field(v.Index(i).Addr().Interface())
		}
	case v.CanInt():
		if n := int64(c.uvarint(uint64(v.Int()))); c.decoding {
			v.SetInt(n)
			c.Require(n >= 0 && v.Int() == n)
		}
	default:
		if n := c.uvarint(v.Uint()); c.decoding {
			v.SetUint(n)
			c.Require(v.Uint() == n)
		}
	}
}
