package tree

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// unlockingBoth is unlocking for a rename from where c.from stands to where c.to stands.
func (c *committer) unlockingBoth(from, to rootfs.Dir, rename func() error) error {
	return c.unlocking(to, c.to.Path(), func() error { return c.unlocking(from, c.from.Path(), rename) })
}

// publish runs put, which takes a staged file from where c.from stands to where c.to stands.
func (c *committer) publish(staged, target location, put func() error) error {
	err := c.unlockingBoth(staged.dir, target.dir, put)
	if err == nil {
		c.strays.Add(-1)
	}
	return err
}

// swap puts staged files where their old versions stand, which takes no order.
func (c *committer) swap() error {
	due := func(s *step) bool { return s.state == staged && s.displaces != nil && !c.belowUnmade(s.Path) }
	return c.inParallel(due, (*committer).placeStep)
}

// place makes and replaces the other paths, parents first.
func (c *committer) place() error {
	for i := range c.steps {
		s := &c.steps[i]
		if s.state == failed || s.New.Kind == manifest.Absent {
			continue
		}
		if c.belowUnmade(s.Path) {
			s.state = failed
			continue
		}
		if s.state == applied {
			continue
		}
		if err := c.fail(s, c.placeStep(s)); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) placeStep(s *step) error {
	put := c.create
	if s.displaces != nil {
		put = c.replace
	}
	err := put(s)
	s.state = applied
	if err == nil && s.New.Kind == manifest.File {
		c.restat(s)
	}
	return err
}

func (c *committer) belowUnmade(path string) bool {
	if len(c.unmade) == 0 {
		return false
	}
	for dir := range manifest.Ancestors(path) {
		if c.unmade[dir] {
			return true
		}
	}
	return false
}

// restat takes note of the ctime that the rename gave a file, if nothing else has touched it.
func (c *committer) restat(s *step) {
	dir, name, err := c.to.Parent(s.Path)
	if err != nil {
		return
	}
	info, err := dir.Lstat(name)
	untouched := err == nil && info.Inode == s.stat.Inode && info.Mtime == s.stat.Mtime && info.Size == s.New.Size
	s.stat, s.stat.Settled = info.Stat, untouched && s.stat.Settled
}

// source returns where a step's staged file is, noting whether its mtime has aged by now.
func (c *committer) source(s *step) (location, error) {
	s.stat.Settled = rootfs.Aged(s.stat.Mtime, time.Now())
	dir, err := c.from.Enter(s.Path[:s.stagedIn])
	return location{dir, c.stagedName(s.Path)}, err
}

func (c *committer) create(s *step) error {
	parent, name := manifest.Split(s.Path)
	dir, err := c.makeDirs(c.to, parent)
	if err != nil {
		return err
	}
	switch s.New.Kind {
	case manifest.Dir:
		err = c.unlocking(dir, parent, func() error { return dir.Mkdir(name, 0o777) })
	case manifest.Symlink:
		if err = c.unlocking(dir, parent, func() error { return dir.Symlink(s.New.Target, name) }); err == nil && s.HasMtime {
			_ = dir.SetMtime(name, s.Mtime)
		}
	default:
		var staged location
		if staged, err = c.source(s); err == nil {
			target := location{dir, name}
			err = c.publish(staged, target, func() error { return staged.publish(target) })
		}
	}
	if err == nil {
		c.giveToOwner(dir, name)
	}
	if errors.Is(err, fs.ErrExist) {
		return c.alreadyThere(s)
	}
	return err
}

// alreadyThere accepts a path that has the new version, under exactly that
// name. On a disk that folds case or accents, another name may answer to it.
func (c *committer) alreadyThere(s *step) error {
	dir, n, _, err := c.current(s)
	if n.Kind == manifest.File && !c.native && !c.KeepsModes() {
		n.Exec = s.New.Exec
	}
	if err != nil || !n.Same(s.New) {
		return ErrConflict
	}
	parent := c.to.Path()
	if _, exact := slices.BinarySearch(c.listings[parent], n.Name); !exact {
		if c.listings[parent], err = dir.List(); err != nil {
			return err
		}
		if _, exact = slices.BinarySearch(c.listings[parent], n.Name); !exact {
			return ErrConflict
		}
	}
	// A directory that this transaction did not make keeps its own attributes, unless it is part of the seed.
	s.stat = n.Stat
	if !c.Direct {
		s.Attrs = delta.Attrs{}
	}
	return nil
}

// replace puts a file or a symlink where one stands. A file keeps its owner, and its permissions but for the executable bit.
func (c *committer) replace(s *step) error {
	perm := s.nextPerm()
	if s.New.Kind == manifest.File && !s.NeedsContent() && s.state == unstaged {
		target, err := c.recheck(s)
		if err != nil {
			return err
		}
		s.stat = s.displaces.seen.Stat
		return c.chmod(target, perm)
	}
	if s.New.Kind == manifest.Symlink {
		if err := c.stageSymlink(s); err != nil {
			return err
		}
	}
	staged, err := c.source(s)
	if err == nil && s.New.Kind == manifest.File && s.Old.Kind == manifest.File && !s.HasPerm && s.stat.Perm != perm {
		err = c.chmod(staged, perm)
	}
	if err != nil {
		return err
	}
	target, err := c.recheck(s)
	if err != nil {
		return err
	}
	inheritOwner(staged, s.displaces.seen.Owner)
	return c.publish(staged, target, func() error { return s.displaces.replace(target, staged, s.New) })
}

// nextPerm returns the permissions of a file that replaces another.
func (s *step) nextPerm() uint16 {
	perm := s.displaces.seen.Perm
	switch {
	case s.HasPerm:
		return s.Perm
	case s.New.Exec == s.Old.Exec:
		return perm
	case s.New.Exec:
		// Whoever may read it may run it.
		return perm&^0o111 | 0o100 | perm&0o044>>2
	}
	return perm &^ 0o111
}

func (c *committer) stageSymlink(s *step) error {
	dir, err := c.stagingDir(c.from, s.Path)
	if err != nil {
		return err
	}
	name := c.stagedName(s.Path)
	_ = dir.Remove(name)
	c.strays.Add(1)
	s.stagedIn = uint16(len(c.from.Path()))
	return c.unlocking(dir, c.from.Path(), func() error { return dir.Symlink(s.New.Target, name) })
}

func (c *committer) chmod(at location, perm uint16) error {
	file, _, err := at.dir.Open(at.name)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := file.Chmod(perm); err != nil && c.KeepsModes() {
		return err
	}
	return nil
}

// setAttributes gives new directories their attributes, last and deepest first, since filling
// them changes their times. The files of an interrupted seed may still lack theirs too.
func (c *committer) setAttributes() error {
	for i := len(c.steps) - 1; i >= 0; i-- {
		s := &c.steps[i]
		if s.state != applied || s.Attrs == (delta.Attrs{}) {
			continue
		}
		if s.New.Kind != manifest.Dir {
			if c.Direct && s.New.Kind == manifest.File && s.Old.Same(s.New) {
				c.setFileAttributes(s)
			}
			continue
		}
		dir, err := c.to.Enter(s.Path)
		if rootfs.Exhausted(err) {
			return err
		}
		if err == nil && s.HasMtime {
			_ = rootfs.File(dir).SetMtime(s.Mtime)
		}
		if err == nil && s.HasPerm {
			delete(c.unlocked, s.Path)
			_ = dir.Chmod(s.Perm)
		}
	}
	return nil
}

func (c *committer) setFileAttributes(s *step) {
	if (!s.HasMtime || s.stat.Mtime == s.Mtime) && (!s.HasPerm || s.stat.Perm == s.Perm) {
		return
	}
	if file, _, err := c.to.Open(s.Path); err == nil {
		_, _ = complete(file, s.Item, false)
		s.stat.Settled = false
	}
}
