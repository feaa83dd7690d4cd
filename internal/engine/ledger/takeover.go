package ledger

import (
	"context"
	"path"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/manifest"
)

// Takeover is a push or pull in which git vouches for some of the receiver's files.
type Takeover struct {
	Git              *gitsync.Guidance
	Receiver, Sender *manifest.Node
	Selection        *tree.Selection
	// Absences are frozen: the baseline keeps what it has of them, unless a switch replaces the file.
	Absences gitsync.Absences
	// Pull means that the receiver is the local side. Yes allows the deletion of most of its files.
	Pull, Yes bool
}

// Release lets the sender's files replace those of the receiver that are
// committed and safe, by taking them into the baseline. A switch of branch is
// refused if the receiver has any other change that the sender lacks.
func (l *Ledger) Release(t Takeover) error {
	var uncarried string
	released := manifest.Without(manifest.Diff(l.Baseline.Tree, t.Receiver), func(c manifest.Change) bool {
		isDir := !c.Old.IsLeaf() && !c.New.IsLeaf()
		frozen := t.Absences.Cover(c.Path) && !t.Git.Switched(c.Path)
		switch {
		case c.New.Kind == manifest.Opaque || !t.Selection.Selects(c.Path, isDir) || frozen:
			return true
		case isDir || t.Git.Replaceable(c.Path, c.New):
			return false
		case t.Git.Switching && !c.New.IsLeaf() && !t.Git.Uncommitted(c.Path):
			// An untracked file that is gone, as after a stash, holds no work.
			return false
		case uncarried == "" && !t.Sender.At(c.Path).Same(c.New):
			uncarried = c.Path
		}
		return true
	})
	if err := t.Selection.Err(); err != nil {
		return err
	}
	if t.Git.Switching {
		if err := l.guardSwitch(t, uncarried); err != nil {
			return err
		}
	}
	// A directory follows its files: it comes with the first and goes with the last. An empty one is the receiver's own work.
	var files []manifest.Change
	for i, c := range released {
		emptied := c.RemovesDir() && i+1 < len(released) && manifest.Within(released[i+1].Path, c.Path)
		if c.Old.IsLeaf() || c.New.IsLeaf() || emptied {
			files = append(files, c)
		}
	}
	return l.Advance(files)
}

// Inherit takes the local versions of paths into the baseline. See [gitsync.Guidance].
func (l *Ledger) Inherit(ctx context.Context, paths []string, selection *tree.Selection) error {
	if len(paths) == 0 {
		return nil
	}
	paths = slices.SortedFunc(slices.Values(paths), manifest.ComparePaths)
	local, err := l.Host.Tree.Peek(ctx, l.Baseline.Tree, paths)
	if err != nil {
		return err
	}
	var changes []manifest.Change
	for _, path := range paths {
		c := manifest.Change{Path: path, Old: l.Baseline.Tree.At(path), New: local.At(path)}
		carried := selection.Selects(path, false) && !selection.IsEncrypted(path)
		if (c.New.IsLeaf() || c.New.Kind == manifest.Absent) && c.Old.Kind != manifest.Dir && !c.Old.Same(c.New) && carried {
			changes = append(changes, c)
		}
	}
	l.Host.Pin(changes)
	return l.Advance(changes)
}

// guardSwitch refuses a switch over uncarried work, or one that deletes most files although the commits do not.
func (l *Ledger) guardSwitch(t Takeover, uncarried string) error {
	command, side, runner := "push", "remote", "sow exec --no-push -- "
	if t.Pull {
		command, side, runner = "pull", "local", ""
	}
	if uncarried != "" {
		const again = ", then run the same command again"
		next := "bring it home with `sow pull --merge`" + again
		if t.Pull {
			next = "commit it" + again + "; or keep it, and join the remote's work into yours with `sow pull --merge`"
		}
		if !t.Git.Uncommitted(uncarried) {
			// A commit would not take an edit that git does not see.
			aside := "../" + path.Base(uncarried) + "." + t.Receiver.At(uncarried).Hash.String()[:8] + ".aside"
			next = "git overlooks that edit, so put the file aside with `" + runner + "mv " + quote.Shell("./"+uncarried) + " " + quote.Shell(aside) + "`" + again
		}
		return fault.New(fault.Refused, "git_uncarried",
			"the "+side+" side has uncommitted work that was not carried, such as "+quote.Name(uncarried)+"; no file was changed", next)
	}
	if t.Yes {
		return nil
	}
	unexplained := slices.DeleteFunc(manifest.Diff(t.Receiver, t.Sender), func(c manifest.Change) bool {
		return c.Old.Kind == manifest.Opaque || c.New.Kind == manifest.Opaque || t.Git.Switched(c.Path) || t.Absences.Cover(c.Path)
	})
	return guard.Removals{Baseline: l.Baseline.Tree, Changes: unexplained, Command: command + " --switch", Side: side}.Check()
}
