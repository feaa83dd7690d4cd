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

// verify checks that each old version is still there, and has it kept.
func (c *committer) verify() error {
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
	case !n.Same(s.Old):
		err = errConflict
	default:
		if c.Keeper != nil {
			err = c.keep(dir, n.Name, s, &info)
		}
		s.victim = &info
	}
	return err
}

func (c *committer) keep(dir rootfs.Dir, name string, s *step, info *rootfs.Info) error {
	if err := c.Keeper.Keep(dir, name, s.Change, *info); err != nil {
		return err
	}
	// Keeping by a hard link changes the ctime, and nothing else.
	after, err := dir.Lstat(name)
	info.Ctime = after.Ctime
	return err
}

// recheck looks at an old version once more, just before it goes. An edit can
// still slip in between this and the rename: no system call does both.
func (c *committer) recheck(s *step) (dir rootfs.Dir, name string, err error) {
	if dir, name, err = c.to.Parent(s.Path); err != nil || s.Old.Kind == manifest.Dir {
		return dir, name, err
	}
	info, err := dir.Lstat(name)
	if was := s.victim; err != nil || was.Settled && info.Matches(was.Stat) && (info.Kind != manifest.File || info.Size == was.Size) {
		return dir, name, err
	}
	dir, n, _, err := c.current(s)
	if err == nil && !n.Same(s.Old) {
		err = errConflict
	}
	return dir, name, err
}
