package decide

import (
	"slices"

	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/manifest"
)

// MountChanges is what follows from the mounts that one side has now.
type MountChanges struct {
	// Gone are the paths whose volume is away. Nothing is carried to or from them.
	Gone []string
	// Replaced are the paths where another volume, or none, now stands for good. The baseline no longer describes them.
	Replaced []string
	// Known are the mounts to remember.
	Known []identity.Mount
}

// Mounts compares the mounts that a side was known to have with those that it has. With accept, none is waited for.
func Mounts(known, now []identity.Mount, baseline *manifest.Node, accept bool) MountChanges {
	changes := MountChanges{Known: slices.Clone(now)}
	carried := func(m identity.Mount) bool {
		n := baseline.Find(m.Path)
		return n != nil && (n.IsLeaf() || len(n.Children) > 0)
	}
	for _, m := range now {
		if carried(m) && !slices.Contains(known, m) {
			changes.Replaced = append(changes.Replaced, m.Path)
		}
	}
	for _, was := range known {
		// A volume moves with a directory above it.
		present := func(m identity.Mount) bool {
			return m.Path == was.Path || m.File == was.File && m.Birth != 0 && !slices.Contains(known, m)
		}
		switch {
		case !carried(was) || slices.ContainsFunc(now, present):
		case accept:
			changes.Replaced = append(changes.Replaced, was.Path)
		default:
			changes.Gone, changes.Known = append(changes.Gone, was.Path), append(changes.Known, was)
		}
	}
	return changes
}
