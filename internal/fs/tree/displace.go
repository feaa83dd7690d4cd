package tree

import (
	"errors"
	"io"
	"io/fs"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// Keeper holds the files that a transaction replaces or removes. Its methods are called concurrently.
type Keeper interface {
	// Dir is where they go.
	Dir() rootfs.Dir
	// Admit is told of each old version before it goes. It returns the name to keep it under, or "" for none.
	Admit(c manifest.Change, info rootfs.Info) string
	// Copy keeps a file that cannot be moved there.
	Copy(name string, content io.Reader, mtime int64) error
	// Flush is called before any path changes, and after each later Copy. Sync is called once all have changed.
	Flush() error
	Sync() error
}

// ErrConflict reports that a path does not hold the version that was to be displaced.
var ErrConflict = errors.New("changed on this side too")

var errBusy = errors.New("another program has it open for writing")

// location is a name in a directory.
type location struct {
	dir  rootfs.Dir
	name string
}

func (l location) moveTo(to location) error  { return l.dir.Rename(l.name, to.dir, to.name) }
func (l location) publish(to location) error { return l.dir.Publish(l.name, to.dir, to.name) }
func (l location) swap(with location) error  { return l.dir.Exchange(l.name, with.dir, with.name) }
func (l location) remove() error             { return l.dir.Remove(l.name) }

func (l location) exists() bool {
	_, err := l.dir.Lstat(l.name)
	return err == nil
}

// discard removes an old version that has left its path. The change is made by then, so a failure
// must not fail it, or undo would pass the path over. At worst a file stays that is never carried.
func (l location) discard() {
	if ignoreMissing(l.remove()) != nil {
		_ = l.remove()
	}
}

// displacement takes one old version out of the workspace. No system call
// compares and replaces at once, so it swaps first and compares afterwards,
// and swaps back if what it got is not what it expected.
type displacement struct {
	// old is the version, and seen how it looked when it was verified.
	old  manifest.Entry
	seen rootfs.Info
	// unconditional accepts whatever stands there by then.
	unconditional bool

	keeper Keeper
	// keptAs is its name with the keeper, or "". If copied, the keeper has its content, and the inode goes.
	keptAs string
	copied bool
	open   *rootfs.OpenFiles
}

// admit tells the keeper of the old version of c, which stands at target. A
// file with other names is copied, since a write through them would change it.
func (d *displacement) admit(c manifest.Change, target location, sameMount bool) error {
	if d.keeper == nil {
		return nil
	}
	if d.keptAs = d.keeper.Admit(c, d.seen); d.keptAs == "" || sameMount && d.seen.Links == 1 {
		return nil
	}
	return d.copy(target)
}

func (d *displacement) copy(from location) error {
	file, info, err := from.dir.Open(from.name)
	if err != nil {
		return err
	}
	defer file.Discard()
	d.copied = true
	return d.keeper.Copy(d.keptAs, io.NewSectionReader(file, 0, info.Size), info.Mtime)
}

// copyNow keeps a copy of a file that, against expectation, could not be moved.
func (d *displacement) copyNow(from location) error {
	if err := d.copy(from); err != nil {
		return err
	}
	return d.keeper.Flush()
}

func (d *displacement) movable() bool  { return d.keptAs != "" && !d.copied }
func (d *displacement) kept() location { return location{d.keeper.Dir(), d.keptAs} }

// cannotMove reports whether err means that no name can be made with the keeper, though a copy may be.
func cannotMove(err error) bool { return rootfs.Refused(err) || rootfs.CrossesMounts(err) }

// replace puts the staged file at target. If it fails, that file may still be staged.
func (d *displacement) replace(target, staged location, next manifest.Entry) error {
	if d.movable() {
		err := d.swapIntoKeeper(target, staged)
		if !cannotMove(err) {
			return err
		}
		if err := d.copyNow(target); err != nil {
			return err
		}
	}
	err := staged.swap(target)
	if rootfs.Refused(err) {
		return d.replaceInSteps(target, staged)
	} else if err != nil {
		return err
	}
	if err = d.check(staged); err == nil {
		staged.discard()
		return nil
	}
	err = errors.Join(err, staged.swap(target))
	if n, lookErr := lookAt(staged); lookErr == nil && n.Hash != next.Hash {
		err = errors.Join(err, d.rescue(staged))
	}
	return err
}

// swapIntoKeeper gives the staged file the kept name, and swaps that with target. So
// the old version is in the workspace or with the keeper at every moment, even in a crash.
func (d *displacement) swapIntoKeeper(target, staged location) error {
	kept := d.kept()
	if err := staged.moveTo(kept); err != nil {
		return err
	}
	if err := kept.swap(target); err != nil {
		if backErr := kept.moveTo(staged); backErr != nil || !rootfs.Refused(err) {
			return errors.Join(backErr, err)
		}
		return d.replaceInSteps(target, staged)
	}
	err := d.check(kept)
	if err != nil {
		// What comes out this time stays with the keeper, which notices if that was written to as well.
		err = errors.Join(err, kept.swap(target))
	}
	return err
}

// remove takes target away. aside is a free name beside it, which is free again unless that fails.
func (d *displacement) remove(target, aside location) error {
	return d.takeAway(target, aside, func() error { return nil })
}

// takeAway is remove with a step to take once what left has proved to be the old version. If that fails, it goes back.
func (d *displacement) takeAway(target, aside location, then func() error) error {
	conclude := func(at location) error {
		if err := d.check(at); err != nil {
			return err
		}
		return then()
	}
	if d.movable() {
		err := target.moveTo(d.kept())
		if err == nil {
			if err = conclude(d.kept()); err != nil {
				// If a new file has the name by now, this one stays with the keeper, which names it.
				_ = d.kept().publish(target)
			}
			return err
		} else if !cannotMove(err) {
			return err
		}
		if err := d.copyNow(target); err != nil {
			return err
		}
	}
	if err := target.dir.Replace(target.name, aside.dir, aside.name); err != nil {
		return err
	}
	err := conclude(aside)
	if err == nil {
		aside.discard()
		return nil
	}
	if aside.publish(target) != nil {
		err = errors.Join(err, d.rescue(aside))
	}
	return err
}

// rescue keeps, in place of the old version's copy, a file that someone wrote and that cannot go back.
func (d *displacement) rescue(from location) error {
	if d.keptAs == "" {
		return nil
	}
	_ = d.kept().remove()
	return d.copyNow(from)
}

// check fails unless the displaced file is the old version, and nobody's later writes would be lost with it.
func (d *displacement) check(at location) error {
	info, err := at.dir.Lstat(at.name)
	if err != nil {
		return err
	}
	if d.copied && info.Links == 1 && d.beingWritten(at) {
		return errBusy
	}
	// Moving it has changed its ctime, and nothing else.
	info.Ctime = d.seen.Ctime
	if d.looksAsSeen(info) || d.unconditional && !d.copied && info.Kind == manifest.File {
		return nil
	}
	n, err := look(at.dir, at.name, info, nil)
	if err != nil {
		return err
	}
	if n.Kind != d.old.Kind || n.Hash != d.old.Hash || n.Target != d.old.Target || info.Exec() != d.seen.Exec() {
		return ErrConflict
	}
	return nil
}

// looksAsSeen reports whether info proves that the inode has not changed since it was verified.
func (d *displacement) looksAsSeen(info rootfs.Info) bool {
	sameSize := info.Kind != manifest.File || info.Size == d.seen.Size
	return d.seen.Settled && info.Matches(d.seen.Stat) && sameSize
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (d *displacement) beingWritten(at location) bool {
	file, _, err := at.dir.Open(at.name)
	if err != nil {
		return false
	}
	defer file.Discard()
	return d.open.BeingWritten(file)
}

func lookAt(at location) (manifest.Node, error) {
	info, err := at.dir.Lstat(at.name)
	if err != nil {
		return manifest.Node{}, err
	}
	return look(at.dir, at.name, info, nil)
}
