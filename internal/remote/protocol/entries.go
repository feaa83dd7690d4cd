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

// Edit makes, removes or renames a path.
type Edit struct {
	Path string
	// To is the new name of a rename.
	To string
	// Force has a removal take all below the path, and a rename replace a file.
	Force   bool
	Keeping Keeping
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

// Valid reports whether each name is safe to join to a local path.
func (m Entries) Valid() bool {
	return !slices.ContainsFunc(m, func(e Entry) bool { return !manifest.ValidPath(e.Name) || strings.Contains(e.Name, "/") })
}
