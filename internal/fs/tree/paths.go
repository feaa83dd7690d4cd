package tree

import (
	"strings"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

// pathSet is a set of paths, as a tree. The nil set stands for everything.
// It does not tell the spellings of a name apart, since an event may have another than the scan.
type pathSet struct {
	below map[string]*pathSet
	// deep includes all that lies below this path.
	deep bool
}

func folded(path string) string { return strings.ToLower(ignore.Composed(path)) }

func (s *pathSet) add(path string, deep bool) {
	for name := range strings.SplitSeq(folded(path), "/") {
		if s.deep || name == "" {
			break
		}
		if s.below == nil {
			s.below = map[string]*pathSet{}
		}
		if s.below[name] == nil {
			s.below[name] = new(pathSet)
		}
		s = s.below[name]
	}
	if deep {
		s.deep, s.below = true, nil
	}
}

// child returns the part of s below name, and whether name is in s at all.
func (s *pathSet) child(name string) (*pathSet, bool) {
	if s == nil || s.deep {
		return nil, true
	}
	child, ok := s.below[folded(name)]
	if ok && child.deep {
		return nil, true
	}
	return child, ok
}

// directories adds to found, by inode, the directories of tree that are in s.
func (s *pathSet) directories(tree *manifest.Node, found map[uint64]*manifest.Node) {
	for i := range tree.Children {
		if n := &tree.Children[i]; n.Kind == manifest.Dir {
			if below, ok := s.child(n.Name); ok {
				found[n.Stat.Inode] = n
				below.directories(n, found)
			}
		}
	}
}
