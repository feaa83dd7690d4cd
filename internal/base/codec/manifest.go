package codec

import (
	"slices"

	"github.com/sow/sow/manifest"
)

// Hash codes a content hash.
func (c *Codec) Hash(v *manifest.Hash) { c.Fixed(v[:]) }

// Entry codes the state of a path.
func (c *Codec) Entry(v *manifest.Entry) {
	if !c.decoding {
		c.buf = manifest.AppendEntry(c.buf, *v)
		return
	}
	entry, n, err := manifest.ReadEntry(c.buf)
	*v, c.buf = entry, c.buf[n:]
	c.Require(err == nil)
}

// Path codes a path below a root, sharing its start with the path before it.
// A decoded path is valid: it cannot be absolute or climb out.
func (c *Codec) Path(v *string) {
	if c.decoding {
		path, n, err := manifest.ReadPath(c.buf, c.path)
		*v, c.buf, c.pathBytes = path, c.buf[n:], c.pathBytes+len(path)
		c.Require(err == nil && c.pathBytes <= maxPathBytes)
	} else {
		c.buf = manifest.AppendPath(c.buf, c.path, *v)
	}
	c.path = *v
}

// maxPathBytes bounds what the shared prefixes of one value can expand to.
const maxPathBytes = 1 << 30

// Paths codes a list of paths.
func (c *Codec) Paths(v *[]string) { Slice(c, v, c.Path) }

// Paths is a list of valid paths in a [Message].
type Paths []string

// Code implements Value.
func (p *Paths) Code(c *Codec) { c.Paths((*[]string)(p)) }

// Changes codes a list of changes.
func (c *Codec) Changes(v *[]manifest.Change) {
	if !c.decoding {
		const newFile = 56 // bytes, typically
		c.buf = slices.Grow(c.buf, len(*v)*newFile)
	}
	Slice(c, v, func(change *manifest.Change) {
		c.Path(&change.Path)
		c.Entry(&change.Old)
		c.Entry(&change.New)
	})
}

// Moves codes a list of moved directories.
func (c *Codec) Moves(v *[]manifest.Move) {
	Slice(c, v, func(m *manifest.Move) {
		c.Path(&m.From)
		c.Path(&m.To)
	})
}
