package protocol

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/manifest"
)

// Lookup asks about a path, which is relative to the root, or absolute and inside it.
type Lookup struct {
	Path string
	// NoFollow asks about a symlink itself.
	NoFollow bool
}

// Code implements codec.Value.
func (m *Lookup) Code(c *codec.Codec) {
	c.String(&m.Path)
	c.Bool(&m.NoFollow)
}

// Edit makes, removes or renames a path.
type Edit struct {
	Path string
	// To is the new name of a rename.
	To string
	// Force has a removal take all below the path, and a rename replace a file.
	Force   bool
	Keeping Keeping
}

// Code implements codec.Value.
func (m *Edit) Code(c *codec.Codec) {
	c.String(&m.Path)
	c.String(&m.To)
	c.Bool(&m.Force)
	m.Keeping.Code(c)
}

// Entry describes what stands at a name.
type Entry struct {
	Name string
	Mode fs.FileMode
	Size int64
	// Mtime is in nanoseconds since 1970.
	Mtime int64
	// Target is a symlink's.
	Target string
}

// Code implements codec.Value.
func (m *Entry) Code(c *codec.Codec) {
	c.String(&m.Name)
	codec.Uint(c, &m.Mode)
	codec.Uint(c, &m.Size)
	c.Int(&m.Mtime)
	c.String(&m.Target)
}

// Entries are those of a directory, sorted by name.
type Entries []Entry

// Code implements codec.Value.
func (m *Entries) Code(c *codec.Codec) {
	codec.Values(c, (*[]Entry)(m))
	// A caller may join these names to a local path.
	c.Require(!slices.ContainsFunc(*m, func(e Entry) bool { return !manifest.ValidPath(e.Name) || strings.Contains(e.Name, "/") }))
}
