package tree

import (
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// current returns what stands at a step's path, in the directory that it also returns.
func (c *committer) current(s *step) (dir rootfs.Dir, n manifest.Node, info rootfs.Info, err error) {
	dir, name, err := c.to.Parent(s.Path)
	if err == nil {
		info, err = dir.Lstat(name)
	}
	if rootfs.Missing(err) {
		return dir, n, info, nil
	}
	if err == nil {
		n, err = look(dir, name, info, c.Cached().Find(s.Path))
	}
	if n.Kind == manifest.File && !c.native && n.Exec != s.Old.Exec && !c.KeepsModes() {
		n.Exec = s.Old.Exec
	}
	info.Stat, info.Size = n.Stat, n.Size
	return dir, n, info, err
}

// verify checks that each old version is still there, and tells the keeper of it.
func (c *committer) verify() error {
	if err := c.inParallel(c.mayAddDatabase, (*committer).checkDatabase); err != nil {
		return err
	}
	return c.inParallel(func(s *step) bool { return s.Old.Kind != manifest.Absent }, (*committer).verifyStep)
}

func (c *committer) verifyStep(s *step) error {
	dir, n, info, err := c.current(s)
	switch {
	case err != nil:
	case n.Same(s.New):
		s.state, s.stat = applied, n.Stat
	case n.Kind == manifest.Absent && s.Old.Kind != s.New.Kind:
		// Both sides took the old one away, which leaves a plain creation.
	case mayBeInDatabase(s.Path, n.Size) && inBusyDatabase(dir, n.Name):
		err = errDatabaseBusy
	case !n.Same(s.Old):
		err = ErrConflict
	default:
		s.displaces = &displacement{old: s.Old, seen: info, keeper: c.Keeper, open: &c.open}
		err = s.displaces.admit(s.Change, location{dir, n.Name}, c.Keeper != nil && c.onKeepersMount(dir))
	}
	return err
}

// onKeepersMount reports whether files can be renamed to the keeper from dir, where c.to stands.
func (c *committer) onKeepersMount(dir rootfs.Dir) bool {
	if path := c.to.Path(); !c.mount.known || c.mount.path != path {
		c.mount = mountCheck{known: true, path: path, shared: dir.Mount() == c.Keeper.Dir().Mount()}
	}
	return c.mount.shared
}

// mountCheck is the last answer of onKeepersMount, which most steps share with the one before.
type mountCheck struct {
	path          string
	known, shared bool
}

// recheck looks at an old version once more, so that a file which was edited
// during the flush is not swapped out and back under its readers.
func (c *committer) recheck(s *step) (location, error) {
	dir, name, err := c.to.Parent(s.Path)
	if err != nil || s.Old.Kind == manifest.Dir {
		return location{dir, name}, err
	}
	info, err := dir.Lstat(name)
	if err == nil && mayBeInDatabase(name, info.Size) && inBusyDatabase(dir, name) {
		err = errDatabaseBusy
	}
	if err != nil || s.displaces.looksAsSeen(info) {
		return location{dir, name}, err
	}
	dir, n, info, err := c.current(s)
	if err == nil && !n.Same(s.Old) {
		err = ErrConflict
	}
	s.displaces.seen = info
	return location{dir, name}, err
}
