package tree

import (
	"errors"
	"io/fs"
	"sort"
	"time"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

var errSourceChanged = errors.New("the file that it was renamed from has changed")

// Rename is a new file that can be had by renaming the removed one at From.
type Rename struct {
	manifest.Change
	From string
}

// Renames divides sorted changes into the new files that a rename can bring, and the rest.
func (w *Workspace) Renames(changes []manifest.Change) (renames []Rename, rest []manifest.Change) {
	source, target := w.Root.Cursor(), w.Root.Cursor()
	defer source.Close()
	defer target.Close()
	renamedFrom := manifest.Renames(changes)
	for _, c := range changes {
		if from, ok := renamedFrom[c.Path]; ok && canRename(source, target, manifest.Move{From: from, To: c.Path}) {
			renames = append(renames, Rename{c, from})
		} else {
			rest = append(rest, c)
		}
	}
	return renames, rest
}

// Rename takes new files from [Workspace.Renames]. Once the removal
// of one's old path is added too, one rename makes both, and the keeper gets no file.
func (t *Txn) Rename(renames []Rename) {
	t.renamedFrom = make(map[string]string, len(renames))
	for _, r := range renames {
		t.renamedFrom[r.Path] = r.From
		t.Add(delta.Item{Change: r.Change})
	}
}

// canRename reports whether the new path is free, and on the mount of the old one.
func canRename(source, target *rootfs.Cursor, m manifest.Move) bool {
	from, _, err := source.Parent(m.From)
	if err != nil {
		return false
	}
	// Where directories are missing, this is the nearest one that exists.
	to, name, err := target.Parent(m.To)
	if err == nil {
		_, err = to.Lstat(name)
	}
	return errors.Is(err, fs.ErrNotExist) && from.Mount() == to.Mount()
}

// rename gives files their new names, before their old directories are removed.
func (c *committer) rename() error {
	due := func(s *step) bool { return s.state == unstaged && c.renamedFrom[s.Path] != "" }
	return c.inParallel(due, (*committer).renameStep)
}

// renameStep makes a new file and the removal of its old path. If it fails,
// the removal goes on as any other, so the next transfer brings the content.
func (c *committer) renameStep(s *step) error {
	removal := c.stepAt(c.renamedFrom[s.Path])
	if removal == nil || removal.state != unstaged {
		return errSourceChanged
	}
	old, err := c.recheck(removal)
	if err != nil {
		return errSourceChanged
	}
	parent, name := manifest.Split(s.Path)
	dir, err := c.makeDirs(c.from, parent)
	if err != nil {
		return err
	}
	linked := false
	err = c.unlockingBoth(dir, old.dir, func() (err error) {
		linked, err = moveOrLink(old, location{dir, name})
		return err
	})
	if err != nil {
		return err
	}
	// It gets the time of arrival, as any other change does, so that make sees it.
	_ = dir.SetMtime(name, time.Now().UnixNano())
	s.state = applied
	if linked {
		removal.displaces.keptAs = ""
	} else {
		removal.state = applied
	}
	return nil
}

// stepAt returns the step for a path, or nil.
func (c *committer) stepAt(path string) *step {
	// Only the paths are read, since other workers write to their steps meanwhile.
	i, found := sort.Find(len(c.steps), func(i int) int { return manifest.ComparePaths(path, c.steps[i].Path) })
	if !found {
		return nil
	}
	return &c.steps[i]
}
