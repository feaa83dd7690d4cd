package decide

import (
	"slices"

	"github.com/sow/sow/manifest"
)

// Frozen reports a local change that is not to be pushed: the removal of a path outside the selection.
// One that a local file has taken the place of, or of its directory, goes all the same.
func Frozen(c manifest.Change, selected bool, local *manifest.Node) bool {
	return c.New.Kind == manifest.Absent && !selected && !belowLeaf(local, c.Path)
}

// Conflicts returns those of a push's sorted changes that the remote would refuse, with its version of
// each. remote need only be accurate at their paths, above them, and in directories that files replace.
func Conflicts(changes []manifest.Change, moves []manifest.Move, remote *manifest.Node) []manifest.Step {
	for _, move := range moves {
		// A directory moves with whatever the remote has made of its contents.
		free := remote.At(move.To).Kind == manifest.Absent && !belowLeaf(remote, move.To)
		if free && remote.At(move.From).Kind == manifest.Dir {
			remote = manifest.Apply(remote, []manifest.Change{{Path: move.From}})
		}
	}
	conditions := slices.Clone(changes)
	for i, c := range conditions {
		// Where both sides took the old kind of thing away, the new one is simply made.
		if c.Old.Kind != c.New.Kind && remote.At(c.Path).Kind == manifest.Absent {
			conditions[i].Old = manifest.Entry{}
		}
	}
	return slices.DeleteFunc(manifest.Plan(conditions, remote), func(s manifest.Step) bool {
		return s.Action == manifest.Take || s.Action == manifest.Agree
	})
}

// belowLeaf reports whether tree has a file or a symlink where path needs a directory.
func belowLeaf(tree *manifest.Node, path string) bool {
	for dir := range manifest.Ancestors(path) {
		if tree.At(dir).IsLeaf() {
			return true
		}
	}
	return false
}
