package tree

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// directoryMove is a move, and what the baseline has in its directory.
type directoryMove struct {
	manifest.Move
	contents *manifest.Node
}

// Move takes a directory of base that is renamed whole, with whatever it holds by now.
// It reports false if that cannot be done, and the paths must change one by one.
func (t *Txn) Move(base *manifest.Node, m manifest.Move) bool {
	source, target := t.Root.Cursor(), t.Root.Cursor()
	defer source.Close()
	defer target.Close()
	if _, err := source.Enter(m.From); err != nil || !canRename(source, target, m) {
		return false
	}
	t.moves = append(t.moves, directoryMove{m, base.Find(m.From)})
	return true
}

// move renames the directories that go whole.
func (c *committer) move() error {
	for _, m := range c.moves {
		parent, name := manifest.Split(m.To)
		to, err := c.makeDirs(c.to, parent)
		from, oldName, fromErr := c.from.Parent(m.From)
		if err = errors.Join(err, fromErr); err == nil {
			err = c.unlockingBoth(from, to, func() error { return c.moveTree(location{from, oldName}, location{to, name}) })
		}
		if err == nil {
			c.moved = append(c.moved, m)
		}
		c.Touch(m.From)
		c.Touch(m.To)
		for _, end := range []manifest.Change{{Path: m.From}, {Path: m.To, New: manifest.Entry{Kind: manifest.Dir}}} {
			if err := c.fail(&step{Item: delta.Item{Change: end}}, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// moveTree renames a path. Overlayfs refuses that for a directory of a lower layer, whose entries then go one by one.
func (c *committer) moveTree(from, to location) error {
	err := from.moveTo(to)
	if !rootfs.CrossesMounts(err) {
		return err
	}
	info, statErr := from.dir.Lstat(from.name)
	if statErr != nil || info.Kind != manifest.Dir || from.dir.Mount() != to.dir.Mount() {
		return err
	}
	if err := to.dir.Mkdir(to.name, 0o700); err != nil {
		return err
	}
	inheritOwner(to, info.Owner)
	if err := c.moveEntries(from, to, info.Perm); err != nil {
		return err
	}
	return from.dir.RemoveDir(from.name)
}

// moveEntries moves all that one directory holds into another, and gives that its permissions.
func (c *committer) moveEntries(from, to location, perm uint16) error {
	source, err := from.dir.OpenDir(from.name)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.dir.OpenDir(to.name)
	if err != nil {
		return err
	}
	defer target.Close()
	if perm&0o200 == 0 {
		_ = source.Chmod(perm | 0o200)
	}
	names, err := source.List()
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.moveTree(location{source, names[i]}, location{target, names[i]})
	}
	return errors.Join(err, target.Chmod(perm))
}

// stampMoved gives the files of the moved directories the time of arrival, as any other
// change gets, so that make sees them. A file that is not reached only keeps its time.
func (c *committer) stampMoved() {
	const batch = 32
	var dirs []movedDir
	for _, m := range c.moved {
		dirs = append(dirs, movedDir{m.To, m.contents})
		for path, n := range m.contents.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Dir }) {
			dirs = append(dirs, movedDir{m.To + "/" + path, n})
		}
	}
	now := time.Now().UnixNano()
	var group errgroup.Group
	group.SetLimit(delta.Workers())
	for some := range slices.Chunk(dirs, batch) {
		group.Go(func() error {
			c.stampFiles(some, now)
			return nil
		})
	}
	_ = group.Wait()
}

// movedDir is a directory that a move brought to path.
type movedDir struct {
	path string
	*manifest.Node
}

func (c *committer) stampFiles(dirs []movedDir, mtime int64) {
	cursor := c.Root.Cursor()
	defer cursor.Close()
	for _, moved := range dirs {
		dir, err := cursor.Enter(moved.path)
		for i := 0; i < len(moved.Children) && err == nil; i++ {
			if child := &moved.Children[i]; child.Kind == manifest.File {
				_ = dir.SetMtime(child.Name, mtime)
			}
		}
	}
}
