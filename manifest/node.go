package manifest

import (
	"iter"
	"strings"
	"sync"

	"github.com/zeebo/blake3"
)

// Node is an entry and, for a directory, all that it holds. A nil *Node is an absent one.
type Node struct {
	Name string
	Entry
	// Children are sorted by name.
	Children []Node
	// Stat is set only in a tree that came from a scan.
	Stat Stat
}

// Empty returns a tree that holds nothing.
func Empty() *Node {
	root := &Node{Entry: Entry{Kind: Dir}}
	root.Seal()
	return root
}

// Value returns n's entry. A directory's is the same whatever it holds.
func (n *Node) Value() Entry {
	switch {
	case n == nil:
		return Entry{}
	case n.Kind == Dir:
		return Entry{Kind: Dir}
	}
	return n.Entry
}

func (n *Node) children() []Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// SameChildren reports whether n and o hold the very same nodes, not merely equal ones.
func (n *Node) SameChildren(o *Node) bool {
	return len(n.Children) == len(o.Children) && (len(n.Children) == 0 || &n.Children[0] == &o.Children[0])
}

// Child returns the entry of that name in n, or nil.
func (n *Node) Child(name string) *Node {
	children := n.children()
	low, high := 0, len(children)
	for low < high {
		mid := (low + high) / 2
		switch order := strings.Compare(children[mid].Name, name); {
		case order == 0:
			return &children[mid]
		case order < 0:
			low = mid + 1
		default:
			high = mid
		}
	}
	return nil
}

// Find returns the node at path below n, or nil.
func (n *Node) Find(path string) *Node {
	for path != "" && n != nil {
		var name string
		name, path, _ = strings.Cut(path, "/")
		n = n.Child(name)
	}
	return n
}

// At returns the entry at path. All that lies below an opaque entry is opaque too.
func (n *Node) At(path string) Entry {
	for path != "" && n != nil && n.Kind != Opaque {
		var name string
		name, path, _ = strings.Cut(path, "/")
		n = n.Child(name)
	}
	return n.Value()
}

// All yields every node below n with its path, in the order of [ComparePaths].
func (n *Node) All() iter.Seq2[string, *Node] {
	return n.Where(func(*Node) bool { return true })
}

// Where is [Node.All] for the nodes that match. It builds no path for the other files.
func (n *Node) Where(match func(*Node) bool) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) { n.walk("", match, yield) }
}

func (n *Node) walk(dir string, match func(*Node) bool, yield func(string, *Node) bool) bool {
	children := n.children()
	for i := range children {
		child := &children[i]
		matched := match(child)
		if !matched && len(child.Children) == 0 {
			continue
		}
		path := Join(dir, child.Name)
		if matched && !yield(path, child) || !child.walk(path, match, yield) {
			return false
		}
	}
	return true
}

// Totals sums up a tree.
type Totals struct {
	Entries int   // of every kind
	Leaves  int   // files and symlinks
	Opaque  int   // entries that are not carried
	Bytes   int64 // of the files
}

// Totals counts all that lies below n.
func (n *Node) Totals() Totals {
	var t Totals
	n.walk("", func(child *Node) bool {
		t.Entries++
		t.Bytes += child.Size
		if child.IsLeaf() {
			t.Leaves++
		} else if child.Kind == Opaque {
			t.Opaque++
		}
		return false
	}, nil)
	return t
}

var dirHashers = sync.Pool{New: func() any { return &dirHasher{hash: blake3.New()} }}

type dirHasher struct {
	hash *blake3.Hasher
	buf  []byte
}

// Seal sets the Merkle hash of a directory whose children are sealed.
// Entries left out by rule do not count, so both ends of a link agree on it.
func (n *Node) Seal() {
	const batch = 64 << 10
	h := dirHashers.Get().(*dirHasher)
	defer dirHashers.Put(h)
	h.hash.Reset()
	buf := h.buf[:0]
	for i := range n.Children {
		child := &n.Children[i]
		if child.quiet() {
			continue
		}
		buf = AppendEntry(appendString(buf, child.Name), child.Entry)
		if child.Kind == Dir {
			buf = append(buf, child.Hash[:]...)
		}
		if len(buf) >= batch {
			_, _ = h.hash.Write(buf)
			buf = buf[:0]
		}
	}
	_, _ = h.hash.Write(buf)
	h.hash.Sum(n.Hash[:0])
	h.buf = buf
}

// SealAll seals n and every directory below it.
func (n *Node) SealAll() {
	for i := range n.Children {
		if n.Children[i].Kind == Dir {
			n.Children[i].SealAll()
		}
	}
	n.Seal()
}
