package session

import (
	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/gitsync"
	"github.com/sow/sow/internal/quote"
	"github.com/sow/sow/internal/tree"
	"github.com/sow/sow/manifest"
)

// Release lets the sender's files replace those of the receiver that are
// committed and safe, by taking them into the baseline. A switch of branch is
// refused if the receiver has any other change that the sender lacks. side names the receiver.
func (s *Session) Release(git *gitsync.Guidance, receiver, sender *manifest.Node, selection *tree.Selection, side string) error {
	var uncarried string
	released := manifest.Without(manifest.Diff(s.Baseline.Tree, receiver), func(c manifest.Change) bool {
		isDir := !c.Old.IsLeaf() && !c.New.IsLeaf()
		switch {
		case c.New.Kind == manifest.Opaque || !selection.Selects(c.Path, isDir):
			return true
		case isDir:
			// A directory follows its files: it comes with the first, and goes with the last.
			return false
		case git.Replaceable(c.Path):
			return false
		case uncarried == "" && !sender.At(c.Path).Same(c.New):
			uncarried = c.Path
		}
		return true
	})
	if git.Switching && uncarried != "" {
		return fault.New(fault.Refused, "git_uncarried", "the "+side+" side has work that is not committed and carried, such as "+quote.Name(uncarried)+"; no file was changed",
			"commit or stash it there, or save the remote's with `sow pull --branch NAME`, then run the same command again")
	}
	var leaves []manifest.Change
	for i, c := range released {
		// Of new directories, only those that a released file makes count: an empty one is the receiver's own work.
		if !c.MakesDir() || c.Old.IsLeaf() {
			if !c.RemovesDir() || c.New.IsLeaf() || i+1 < len(released) && manifest.Within(released[i+1].Path, c.Path) {
				leaves = append(leaves, c)
			}
		}
	}
	if err := selection.Err(); err != nil {
		return err
	}
	return s.Advance(leaves)
}
