package tree

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/manifest"
)

// removers is how many paths are removed at once. Freeing a directory mostly waits for the disk.
const removers = 16

// remove takes away what is deleted or gives way to another kind of thing.
func (c *committer) remove() error {
	for _, wave := range slices.Backward(c.removals()) {
		for i, err := range c.attempt(wave, removers, (*committer).removeStep) {
			if err := c.removed(wave[i], err); err != nil {
				return err
			}
		}
	}
	return nil
}

// removals returns the directories that go, by depth, and last the files and symlinks.
func (c *committer) removals() (waves [][]*step) {
	var leaves []*step
	for i := range c.steps {
		switch s := &c.steps[i]; {
		case s.displaces == nil || s.state >= applied || s.Old.IsLeaf() && s.New.IsLeaf():
		case s.Old.Kind == manifest.Dir:
			depth := strings.Count(s.Path, "/")
			for len(waves) <= depth {
				waves = append(waves, nil)
			}
			waves[depth] = append(waves[depth], s)
		default:
			leaves = append(leaves, s)
		}
	}
	return append(waves, leaves)
}

func (c *committer) removeStep(s *step) error {
	target, err := c.recheck(s)
	if err != nil {
		return err
	}
	parent := c.to.Path()
	if s.Old.Kind == manifest.Dir {
		return c.unlocking(target.dir, parent, func() error { return target.dir.RemoveDir(target.name) })
	}
	if !s.displaces.movable() {
		// It passes through a staged name, which a kill could leave behind.
		if err := c.places.note(parent); err != nil {
			return err
		}
	}
	aside := location{target.dir, c.stagedName(s.Path) + "-old"}
	c.strays.Add(1)
	if err := c.unlocking(target.dir, parent, func() error { return s.displaces.remove(target, aside) }); err != nil {
		return err
	}
	c.strays.Add(-1)
	return nil
}

// removed records how a removal went. It returns err if no other step could be made either.
func (c *committer) removed(s *step, err error) error {
	s.displaces = nil
	filled := errors.Is(err, fs.ErrExist) && s.Old.Kind == manifest.Dir && s.New.Kind == manifest.Absent
	switch {
	case filled && c.respell(s):
		s.state = applied
	case filled:
		s.state = failed
		if !c.occupied[s.Path] {
			c.problems = append(c.problems, delta.Problem{Path: s.Path, Trouble: delta.Occupied})
		}
		c.block(s.Path, false)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return c.fail(s, err)
	case s.New.Kind == manifest.Absent:
		s.state = applied
	default:
		c.emptied = append(c.emptied, s)
	}
	return nil
}

// respell renames a directory that cannot be removed because, on a disk that folds
// case, it is also a new one, whose files are staged in it. It reports whether that was so.
func (c *committer) respell(old *step) bool {
	if c.newDirs == nil {
		c.newDirs = map[string]string{}
		for i := range c.steps {
			if s := &c.steps[i]; s.MakesDir() && s.state != failed {
				c.newDirs[strings.ToLower(s.Path)] = s.Path
			}
		}
	}
	path, ok := c.newDirs[strings.ToLower(old.Path)]
	if !ok || c.occupied[old.Path] || !c.misspelt(path) && !c.misspelt(old.Path) {
		return false
	}
	_, newName := manifest.Split(path)
	dir, name, err := c.to.Parent(old.Path)
	return err == nil && (newName == name || dir.Replace(name, dir, newName) == nil)
}

// misspelt reports whether a directory answers to path, though one of its names is listed in another spelling.
func (c *committer) misspelt(path string) bool {
	defer c.from.Close()
	if _, err := c.from.Enter(path); err != nil {
		return false
	}
	for ; path != ""; path, _ = manifest.Split(path) {
		if dir, name, err := c.from.Parent(path); err == nil {
			if names, err := dir.List(); err == nil && !slices.Contains(names, name) {
				return true
			}
		}
	}
	return false
}
