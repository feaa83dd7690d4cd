package rootfs

import (
	"iter"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/manifest"
)

// SyncsFilesystems reports whether [Dir.SyncAll] is the way to flush many files. On macOS it is the last resort.
const SyncsFilesystems = runtime.GOOS == "linux"

// SyncPaths makes many paths below d durable, with the directories that lead to them. A path may be gone.
func (d Dir) SyncPaths(paths iter.Seq[string]) error {
	if SyncsFilesystems {
		return d.SyncAll()
	}
	return d.syncEach(paths, unix.Fsync)
}

// syncEach hands each path to the drive with fsync, and then empties the drive's cache
// once. Apple's fcntl(2) promises that F_FULLFSYNC covers all earlier calls of fsync on the device.
func (d Dir) syncEach(paths iter.Seq[string], fsync func(fd int) error) error {
	cursor := Cursor{root: d}
	defer cursor.Close()
	finish := d.Sync
	for _, path := range withAncestors(paths) {
		dir, name, err := cursor.Parent(path)
		file := NoFile
		if err == nil {
			file, err = dir.OpenBare(name)
		}
		// A symlink counts as missing: it is flushed with its directory.
		if Missing(err) {
			continue
		}
		if err != nil {
			finish = d.SyncAll // Nothing else reaches a file that cannot be opened.
			continue
		}
		err = do("flush", path, func() error { return fsync(int(file)) })
		file.Discard()
		if err != nil && !Refused(err) {
			return err
		}
	}
	return finish()
}

// withAncestors returns paths and the directories above them, but for the root, sorted and each once.
func withAncestors(paths iter.Seq[string]) []string {
	all := map[string]bool{}
	for path := range paths {
		for path != "" && !all[path] {
			all[path] = true
			path, _ = manifest.Split(path)
		}
	}
	return slices.Sorted(maps.Keys(all))
}
