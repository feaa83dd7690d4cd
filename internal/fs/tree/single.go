package tree

import (
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// OldFile is a single file that is displaced outside any transaction, and kept as
// a transaction would keep it. Its methods leave flushing Dir to the caller.
type OldFile struct {
	// Change goes from this file to what follows it.
	manifest.Change
	// Dir holds it, and Seen describes it as it was hashed.
	Dir  rootfs.Dir
	Seen rootfs.Info
	// Unconditional displaces it even if it has changed since. Otherwise that is [ErrConflict].
	Unconditional bool
	// Keeper may be nil.
	Keeper Keeper
}

// Replace swaps in a staged file of the same directory, which takes on the owner.
func (f OldFile) Replace(stagedName string) error {
	staged := location{f.Dir, stagedName}
	inheritOwner(staged, f.Seen.Owner)
	return f.displace(func(d *displacement, target location) error { return d.replace(target, staged, f.New) })
}

// Remove takes the file away.
func (f OldFile) Remove() error {
	return f.displace(func(d *displacement, target location) error {
		if !d.movable() {
			return target.remove()
		}
		return d.remove(target, location{f.Dir, tempPrefix + "removed-" + d.keptAs})
	})
}

// RenameOver gives the file's name to another path of the workspace, which a kill must not leave with the keeper.
func (f OldFile) RenameOver(from rootfs.Dir, name string) error {
	return f.displace(func(d *displacement, target location) error {
		if d.movable() {
			err := target.dir.Link(target.name, d.kept().dir, d.keptAs)
			if cannotMove(err) {
				err = d.copyNow(target)
			}
			if err != nil {
				return err
			}
		}
		err := from.Replace(name, target.dir, target.name)
		if err != nil && d.movable() {
			_ = d.kept().remove()
		}
		return err
	})
}

func (f OldFile) displace(change func(*displacement, location) error) error {
	_, name := manifest.Split(f.Path)
	target := location{f.Dir, name}
	d := &displacement{old: f.Old, seen: f.Seen, unconditional: f.Unconditional, keeper: f.Keeper, open: new(rootfs.OpenFiles)}
	if f.Keeper == nil {
		return change(d, target)
	}
	if err := d.admit(f.Change, target, f.Dir.Mount() == f.Keeper.Dir().Mount()); err != nil {
		return err
	}
	if err := f.Keeper.Flush(); err != nil {
		return err
	}
	if err := change(d, target); err != nil {
		return err
	}
	return f.Keeper.Sync()
}
