package pack

import (
	"iter"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/manifest"
)

const (
	// whiteoutPrefix starts the name of an empty file that stands for a deletion in an OCI layer.
	whiteoutPrefix = ".wh."
	// deltaMark ends a delta. It is a skippable zstd frame: a magic number, a length and that many bytes.
	deltaMark = "\x5e\x2a\x4d\x18" + "\x09\x00\x00\x00" + "sow delta"
)

// Delta is an OCI image layer that turns one tree into another.
type Delta struct {
	// Changes are what it does, with all that a deleted directory held.
	Changes []manifest.Change
	entries []entry
}

type entry struct {
	path string
	node *manifest.Node
}

// NewDelta compares tree, which must be hashed, with base. A path that tree leaves out is not deleted,
// nor is one that selects refuses. Modes count where base has them.
func NewDelta(base, tree *manifest.Node, selects func(path string, isDir bool) bool) (*Delta, error) {
	c := comparison{selects: selects}
	if err := c.dir("", base, tree); err != nil {
		return nil, err
	}
	manifest.Sort(c.Changes)
	return &c.Delta, nil
}

// Entries returns the layer's, for an [Archive].
func (d *Delta) Entries() iter.Seq2[string, *manifest.Node] { return sequence(d.entries) }

func sequence(entries []entry) iter.Seq2[string, *manifest.Node] {
	return func(yield func(string, *manifest.Node) bool) {
		for _, e := range entries {
			if !yield(e.path, e.node) {
				return
			}
		}
	}
}

type comparison struct {
	Delta
	selects func(path string, isDir bool) bool
}

// dir adds what differs within a directory. Whiteouts go before their siblings, as the OCI specification advises.
func (c *comparison) dir(dir string, base, tree *manifest.Node) error {
	for i := range base.Children {
		old := &base.Children[i]
		path := manifest.Join(dir, old.Name)
		if tree.Child(old.Name) != nil || !c.selects(path, old.Kind == manifest.Dir) {
			continue
		}
		if err := checkName(path); err != nil {
			return err
		}
		c.entries = append(c.entries, entry{path, new(manifest.Node)})
		c.Changes = append(c.Changes, manifest.Change{Path: path, Old: old.Value()})
		c.deleteWithin(path, old)
	}
	for i := range tree.Children {
		n := &tree.Children[i]
		if n.Kind == manifest.Opaque {
			continue
		}
		if err := c.node(manifest.Join(dir, n.Name), base.Child(n.Name), n); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) deleteWithin(dir string, old *manifest.Node) {
	for path, n := range old.All() {
		c.Changes = append(c.Changes, manifest.Change{Path: manifest.Join(dir, path), Old: n.Value()})
	}
}

func (c *comparison) node(path string, old, n *manifest.Node) error {
	if err := checkName(path); err != nil {
		return err
	}
	if old == nil {
		old = new(manifest.Node)
	}
	sameMode := old.Stat.Perm == 0 || old.Stat.Perm == n.Stat.Perm || n.Kind == manifest.Symlink
	same := old.Value().Same(n.Value()) && sameMode
	if !same {
		c.Changes = append(c.Changes, manifest.Change{Path: path, Old: old.Value(), New: n.Value()})
	}
	start := len(c.entries)
	c.entries = append(c.entries, entry{path, n})
	if n.Kind != manifest.Dir {
		c.deleteWithin(path, old)
	} else if err := c.dir(path, old, n); err != nil {
		return err
	}
	// A directory that is as it was goes along only for the sake of what it holds.
	if same && len(c.entries) == start+1 {
		c.entries = c.entries[:start]
	}
	return nil
}

func checkName(path string) error {
	if _, name := manifest.Split(path); !strings.HasPrefix(name, whiteoutPrefix) {
		return nil
	}
	return fault.New(fault.Refused, "whiteout_name",
		"a delta cannot hold "+quote.Name(path)+": in an image layer, such a name is a deletion",
		"rename it, leave it out with --exclude, or pack without --since")
}
