package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/delta"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/manifest"
)

// Keeper saves what a transaction is about to replace or remove.
type Keeper interface {
	// Keep saves name, which holds the old version of c and is described by info.
	Keep(dir rootfs.Dir, name string, c manifest.Change, info rootfs.Info) error
	// Flush makes all that was kept durable. No path changes before it returns.
	Flush() error
}

// Outcome is what a commit did.
type Outcome struct {
	// Changes are all that the transaction was given, moves aside, sorted.
	Changes []manifest.Change
	// Problems are those of them that were not made.
	Problems []delta.Problem
	// Emptied are those of the problems' paths whose old version was removed, before the new one failed.
	Emptied []string
	// Fresh means that the hash cache holds nothing but what was made.
	Fresh bool
}

// fewFlushes is the number of paths up to which flushing each beats flushing the filesystem.
const fewFlushes = 12

var errConflict = errors.New("changed on this side too")

// Halfway reports whether found is what a kill leaves of a change between a directory
// and something else, which alone takes two steps: the old one is gone, and the new one not there yet.
func Halfway(c manifest.Change, found manifest.Entry) bool {
	return found.Kind == manifest.Absent && (c.MakesDir() && c.Old.IsLeaf() || c.RemovesDir() && c.New.IsLeaf())
}

type committer struct {
	*Txn
	// to stands where paths change, and from where their files are staged.
	to, from *rootfs.Cursor
	// victims has, by position of the step, how the old version looked when it was verified.
	victims  map[int]rootfs.Info
	listings map[string][]string
	// blocked holds the directories that must stay, and the paths below which nothing can be made.
	occupied, unmade map[string]bool
	problems         []delta.Problem
	// emptied are the steps whose old version was removed to make way for another kind of thing.
	emptied []*step
}

// Commit makes the staged changes durable, in an order that leaves each path
// old or new at every moment: verify and keep the old versions, flush, rename,
// flush. A path that fails is a problem, and the rest go on. An error means
// that some changes may have been made.
func (t *Txn) Commit(ctx context.Context) (Outcome, error) {
	slices.SortFunc(t.steps, func(a, b step) int { return manifest.ComparePaths(a.Path, b.Path) })
	c := &committer{
		Txn: t, to: t.Root.Cursor(), from: t.Root.Cursor(), victims: map[int]rootfs.Info{},
		listings: map[string][]string{}, occupied: map[string]bool{}, unmade: map[string]bool{},
	}
	defer c.to.Close()
	defer c.from.Close()
	for _, phase := range []func() error{c.verify, c.sweepEarlier, c.flushStaged, ctx.Err, c.move, c.remove, c.place, c.dress, c.flushApplied} {
		if err := phase(); err != nil {
			t.Touch("")
			return Outcome{}, err
		}
		// Directories may have moved from under the cursors.
		c.to.Close()
		c.from.Close()
	}
	return c.conclude(), nil
}

// fail records that a step was not made. It returns err if no other could be either.
func (c *committer) fail(s *step, err error) error {
	if err == nil {
		return nil
	}
	if rootfs.Exhausted(err) {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	problem := delta.Problem{Path: s.Path, Trouble: delta.Conflict}
	if !errors.Is(err, errConflict) && !errors.Is(err, errUnstable) && !errors.Is(err, fs.ErrExist) && !rootfs.Missing(err) {
		problem.Trouble, problem.Detail = delta.Unwritable, delta.Detail(err)
	}
	s.state, c.problems = failed, append(c.problems, problem)
	c.block(s.Path, s.MakesDir())
	return nil
}

func (c *committer) block(path string, below bool) {
	if below {
		c.unmade[path] = true
	}
	for dir := range manifest.Ancestors(path) {
		c.occupied[dir] = true
	}
}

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
	for i := range c.steps {
		s := &c.steps[i]
		if s.Old.Kind == manifest.Absent {
			continue
		}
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
			c.victims[i] = info
		}
		if err := c.fail(s, err); err != nil {
			return err
		}
	}
	return nil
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
func (c *committer) recheck(i int) (dir rootfs.Dir, name string, err error) {
	s := &c.steps[i]
	if dir, name, err = c.to.Parent(s.Path); err != nil || s.Old.Kind == manifest.Dir {
		return dir, name, err
	}
	info, err := dir.Lstat(name)
	if was := c.victims[i]; err != nil || was.Settled && info.Matches(was.Stat) && (info.Kind != manifest.File || info.Size == was.Size) {
		return dir, name, err
	}
	dir, n, _, err := c.current(s)
	if err == nil && !n.Same(s.Old) {
		err = errConflict
	}
	return dir, name, err
}

// sweepEarlier removes what interrupted transfers staged, which would keep a directory from going, or move with it.
func (c *committer) sweepEarlier() error {
	if !c.places.inherited {
		return nil
	}
	own := map[string]bool{}
	for i := range c.steps {
		if s := &c.steps[i]; s.state == staged {
			own[c.stagedPath(s)] = true
		}
	}
	c.sweep(c.from, func(path string, _ rootfs.Info) bool { return own[path] })
	return nil
}

func (c *committer) flushStaged() error {
	var paths []string
	for i := range c.steps {
		if s := &c.steps[i]; s.state == staged && len(paths) <= fewFlushes {
			paths = append(paths, c.stagedPath(s))
		}
	}
	var group errgroup.Group
	if c.Keeper != nil {
		group.Go(c.Keeper.Flush)
	}
	switch {
	case c.Direct:
		// Nothing is replaced, and until the seed commits, a resume checks what it finds.
	case len(paths) > fewFlushes:
		group.Go(c.Root.SyncAll)
	default:
		for _, path := range paths {
			group.Go(func() error { return c.flush(path) })
		}
	}
	return group.Wait()
}

// flush makes one file or directory durable. One that has gone since needs none.
func (c *committer) flush(path string) error {
	if path == "" {
		return c.Root.Sync()
	}
	cursor := c.Root.Cursor()
	defer cursor.Close()
	dir, name, err := cursor.Parent(path)
	file := rootfs.NoFile
	if err == nil {
		file, err = dir.OpenBare(name)
	}
	if rootfs.Missing(err) {
		return nil
	} else if err != nil {
		return c.Root.SyncAll()
	}
	defer file.Discard()
	return rootfs.Dir(file).Sync()
}

func (c *committer) flushApplied() error {
	dirty := map[string]bool{}
	for i := 0; i < len(c.steps) && len(dirty) <= fewFlushes; i++ {
		s := &c.steps[i]
		parent, _ := manifest.Split(s.Path)
		if dirty[parent] = true; s.New.Kind == manifest.File && !s.NeedsContent() {
			dirty[s.Path] = true
		}
		for above := range manifest.Ancestors(s.Path) {
			// A directory that was made on the way has its name in the one above.
			if len(above) > int(s.stagedIn) && s.NeedsContent() {
				parent, _ = manifest.Split(above)
				dirty[parent] = true
			}
		}
	}
	if c.Direct || len(c.moves) > 0 || len(dirty) > fewFlushes {
		return c.Root.SyncAll()
	}
	var group errgroup.Group
	for path := range dirty {
		group.Go(func() error { return c.flush(path) })
	}
	return group.Wait()
}

func (c *committer) move() error {
	for _, m := range c.moves {
		parent, name := manifest.Split(m.To)
		to, err := c.makeDirs(c.to, parent)
		from, oldName, fromErr := c.from.Parent(m.From)
		if err = errors.Join(err, fromErr); err == nil {
			err = c.rename(from, oldName, to, name, rootfs.Dir.Rename)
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

// rename renames from where c.from stands to where c.to stands.
func (c *committer) rename(from rootfs.Dir, name string, to rootfs.Dir, toName string, how func(rootfs.Dir, string, rootfs.Dir, string) error) error {
	return c.unlocking(to, c.to.Path(), func() error {
		return c.unlocking(from, c.from.Path(), func() error { return how(from, name, to, toName) })
	})
}

// remove takes away, deepest first, what is deleted or gives way to another kind of thing.
func (c *committer) remove() error {
	for i := len(c.steps) - 1; i >= 0; i-- {
		s := &c.steps[i]
		if _, there := c.victims[i]; !there || s.state >= applied || s.Old.IsLeaf() && s.New.IsLeaf() {
			continue
		}
		dir, name, err := c.recheck(i)
		if err == nil {
			remove := dir.Remove
			if s.Old.Kind == manifest.Dir {
				remove = dir.RemoveDir
			}
			err = c.unlocking(dir, c.to.Path(), func() error { return remove(name) })
		}
		delete(c.victims, i)
		switch {
		case errors.Is(err, fs.ErrExist) && s.New.Kind == manifest.Absent:
			if s.state = failed; !c.occupied[s.Path] {
				c.problems = append(c.problems, delta.Problem{Path: s.Path, Trouble: delta.Occupied})
			}
			c.block(s.Path, false)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			if err := c.fail(s, err); err != nil {
				return err
			}
		case s.New.Kind == manifest.Absent:
			s.state = applied
		default:
			c.emptied = append(c.emptied, s)
		}
	}
	return nil
}

// place makes and replaces paths, parents first.
func (c *committer) place() error {
	for i := range c.steps {
		s := &c.steps[i]
		if s.state == failed || s.New.Kind == manifest.Absent {
			continue
		}
		if len(c.unmade) > 0 && c.belowUnmade(s.Path) {
			s.state = failed
			continue
		}
		if s.state == applied {
			continue
		}
		var err error
		if _, there := c.victims[i]; there {
			err = c.replace(i)
		} else {
			err = c.create(s)
		}
		if s.state = applied; err == nil && s.New.Kind == manifest.File {
			c.restat(s)
		}
		if err := c.fail(s, err); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) belowUnmade(path string) bool {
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
func (c *committer) source(s *step) (rootfs.Dir, string, error) {
	s.stat.Settled = rootfs.Aged(s.stat.Mtime, time.Now())
	dir, err := c.from.Enter(s.Path[:s.stagedIn])
	return dir, c.stagedName(s.Path), err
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
		var from rootfs.Dir
		var stagedName string
		if from, stagedName, err = c.source(s); err == nil {
			err = c.rename(from, stagedName, dir, name, rootfs.Dir.Rename)
		}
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
		return errConflict
	}
	parent := c.to.Path()
	if _, exact := slices.BinarySearch(c.listings[parent], n.Name); !exact {
		if c.listings[parent], err = dir.List(); err != nil {
			return err
		}
		if _, exact = slices.BinarySearch(c.listings[parent], n.Name); !exact {
			return errConflict
		}
	}
	// A directory that this transaction did not make keeps its own attributes, unless it is part of the seed.
	if s.stat = n.Stat; !c.Direct {
		s.Attrs = delta.Attrs{}
	}
	return nil
}

// replace puts a file or a symlink where one stands. A file keeps its permissions, but for the executable bit.
func (c *committer) replace(i int) error {
	s := &c.steps[i]
	perm := c.victims[i].Perm
	if s.HasPerm {
		perm = s.Perm
	} else if s.New.Exec != s.Old.Exec {
		if perm &^= 0o111; s.New.Exec {
			perm |= 0o100 | perm&0o044>>2
		}
	}
	if s.New.Kind == manifest.File && !s.NeedsContent() && s.state == unstaged {
		dir, name, err := c.recheck(i)
		if err != nil {
			return err
		}
		s.stat = c.victims[i].Stat
		return c.chmod(dir, name, perm)
	}
	if s.New.Kind == manifest.Symlink {
		dir, err := c.stagingDir(c.from, s.Path)
		if err != nil {
			return err
		}
		name := c.stagedName(s.Path)
		_ = dir.Remove(name)
		if err := c.unlocking(dir, c.from.Path(), func() error { return dir.Symlink(s.New.Target, name) }); err != nil {
			return err
		}
		s.stagedIn = uint16(len(c.from.Path()))
	}
	from, stagedName, err := c.source(s)
	if err == nil && s.New.Kind == manifest.File && s.Old.Kind == manifest.File && !s.HasPerm {
		err = c.chmod(from, stagedName, perm)
	}
	if err != nil {
		return err
	}
	dir, name, err := c.recheck(i)
	if err != nil {
		return err
	}
	return c.rename(from, stagedName, dir, name, rootfs.Dir.Replace)
}

func (c *committer) chmod(dir rootfs.Dir, name string, perm uint16) error {
	file, _, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := file.Chmod(perm); err != nil && c.KeepsModes() {
		return err
	}
	return nil
}

// dress gives new directories their attributes, last and deepest first, since filling
// them changes their times. The files of an interrupted seed may still lack theirs too.
func (c *committer) dress() error {
	for i := len(c.steps) - 1; i >= 0; i-- {
		s := &c.steps[i]
		if s.state != applied || s.Attrs == (delta.Attrs{}) {
			continue
		}
		if s.New.Kind != manifest.Dir {
			if c.Direct && s.New.Kind == manifest.File && s.Old.Same(s.New) {
				c.dressFile(s)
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

func (c *committer) dressFile(s *step) {
	if (!s.HasMtime || s.stat.Mtime == s.Mtime) && (!s.HasPerm || s.stat.Perm == s.Perm) {
		return
	}
	if file, _, err := c.to.Open(s.Path); err == nil {
		_, _ = complete(file, s.Item, false)
		s.stat.Settled = false
	}
}

// conclude teaches the hash cache what was written, so that the next scan need not read it.
func (c *committer) conclude() Outcome {
	changes, stats := make([]manifest.Change, len(c.steps)), make([]manifest.Stat, len(c.steps))
	done := 0
	for i := range c.steps {
		if s := &c.steps[i]; s.state == applied {
			changes[done], stats[done] = s.Change, s.stat
			done++
		} else {
			c.Touch(s.Path)
		}
	}
	fresh := len(c.Cached().Children) == 0
	if done > 0 {
		c.remember(manifest.ApplyStats(c.Cached(), changes[:done], stats[:done]), true)
	}
	if done < len(c.steps) {
		for i := range c.steps {
			changes[i] = c.steps[i].Change
		}
	}
	outcome := Outcome{Changes: changes, Problems: c.problems, Fresh: fresh}
	for _, s := range c.emptied {
		if s.state != applied {
			outcome.Emptied = append(outcome.Emptied, s.Path)
		}
	}
	c.steps = nil
	return outcome
}
