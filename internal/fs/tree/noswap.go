package tree

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/sow/sow/internal/fs/rootfs"
)

// waitingSuffix ends the name of a directory in which a new version waits, under its own name, for the old one to leave.
const waitingSuffix = "-next"

func isWaitingDir(name string) bool {
	return strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, waitingSuffix)
}

// replaceInSteps is for filesystems that cannot swap, where a rename over target would destroy a file
// that was saved there just before. So the old version leaves first, and the new one takes the name only
// if that is still free. If a kill comes between the two, the next look at the directory takes the second step.
func (d *displacement) replaceInSteps(target, staged location) error {
	waiting := location{target.dir, staged.name + waitingSuffix}
	if err := waiting.dir.Mkdir(waiting.name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	defer func() { _ = waiting.dir.RemoveDir(waiting.name) }()
	dir, err := waiting.dir.OpenDir(waiting.name)
	if err != nil {
		return err
	}
	defer dir.Close()
	next := location{dir, target.name}
	if err := staged.dir.Replace(staged.name, next.dir, next.name); err != nil {
		return err
	}
	err = d.takeAway(target, location{target.dir, staged.name + "-old"}, func() error {
		err := next.publish(target)
		if rootfs.Missing(err) && target.exists() {
			return nil // Another link's scan took the step.
		}
		return err
	})
	// If the old version could not go back either, the new one must wait on.
	if err != nil && target.exists() {
		_ = next.moveTo(staged)
	}
	return err
}

// listWhole lists dir, once it has filled the gaps that killed replacements left there, which would read as deletions.
func listWhole(dir rootfs.Dir) (names, others []string, err error) {
	names, others, err = dir.ListKinds()
	interrupted := false
	for _, name := range names {
		if isWaitingDir(name) {
			interrupted = true
			err = errors.Join(err, fillGap(location{dir, name}, false))
		}
	}
	if interrupted && err == nil {
		return dir.ListKinds()
	}
	return names, others, err
}

// fillGap puts the file in a waiting directory in its place. If that is taken, its writer may
// be at work, so it is removed only with sweep. It is sow's own copy, and holds nobody's edit.
func fillGap(waiting location, sweep bool) error {
	dir, err := waiting.dir.OpenDir(waiting.name)
	if rootfs.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.List()
	if err == nil && len(names) > 0 {
		err = dir.Publish(names[0], waiting.dir, names[0])
	}
	if errors.Is(err, fs.ErrExist) && sweep {
		err = dir.Remove(names[0])
	}
	if err == nil && (sweep || len(names) > 0) {
		err = waiting.dir.RemoveDir(waiting.name)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return ignoreMissing(err)
}

// moveOrLink gives a file of the workspace a name that must be free. Where only a link can be sure of
// that, the old name stays: another file may be saved under it at any moment, so it must be displaced.
func moveOrLink(from, to location) (linked bool, err error) {
	if err = from.dir.RenameExclusive(from.name, to.dir, to.name); !rootfs.Refused(err) {
		return false, err
	}
	if err = from.dir.Link(from.name, to.dir, to.name); !rootfs.Refused(err) {
		return true, err
	}
	return false, from.moveTo(to)
}
