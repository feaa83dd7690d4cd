package rootfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/manifest"
)

// ErrNotRegular reports that what was opened as a file is something else.
var ErrNotRegular = errors.New("not a regular file")

// Dir is an open directory. Its methods take single names, and never follow a symlink.
type Dir int

// Close releases d.
func (d Dir) Close() { _ = unix.Close(int(d)) }

func (d Dir) open(name string, flags int, perm uint16) (int, error) {
	fd, err := retry(func() (int, error) {
		return unix.Openat(int(d), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, uint32(perm))
	})
	return fd, pathError("open", name, err)
}

// OpenDir opens a subdirectory.
func (d Dir) OpenDir(name string) (Dir, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	return Dir(fd), err
}

// OpenBare opens name for reading, without blocking on a FIFO. It may be of any kind.
func (d Dir) OpenBare(name string) (File, error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	fd, err := d.open(name, flags|keepAtime, 0)
	if Refused(err) {
		fd, err = d.open(name, flags, 0)
	}
	return File(fd), err
}

// Open opens a regular file for reading.
func (d Dir) Open(name string) (File, Info, error) {
	f, err := d.OpenBare(name)
	if err != nil {
		return NoFile, Info{}, err
	}
	info, err := f.Stat()
	if err == nil && info.Kind != manifest.File {
		err = pathError("open", name, ErrNotRegular)
	}
	if err != nil {
		f.Discard()
		return NoFile, Info{}, err
	}
	return f, info, nil
}

// ReadFile returns up to limit bytes of a regular file.
func (d Dir) ReadFile(name string, limit int64) ([]byte, error) {
	f, info, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Discard()
	data := make([]byte, min(info.Size, limit))
	_, err = f.ReadAt(data, 0)
	return data, pathError("read", name, err)
}

// Create makes a file that must not exist yet.
func (d Dir) Create(name string, perm uint16) (File, error) {
	fd, err := d.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, perm)
	return File(fd), err
}

// Update opens a file for writing in place, making it if it is missing.
func (d Dir) Update(name string, perm uint16) (File, error) {
	fd, err := d.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_NONBLOCK, perm)
	return File(fd), err
}

// Stat describes d itself.
func (d Dir) Stat() (Info, error) { return File(d).Stat() }

// Chmod sets the permissions of d itself.
func (d Dir) Chmod(perm uint16) error {
	var st unix.Stat_t
	if err := unix.Fstat(int(d), &st); err != nil {
		return pathError("stat", ".", err)
	}
	return File(d).Chmod(perm | uint16(st.Mode&(unix.S_ISGID|unix.S_ISVTX)))
}

// Lstat describes name.
func (d Dir) Lstat(name string) (Info, error) {
	var st unix.Stat_t
	if err := do("stat", name, func() error { return unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

// Readlink returns the text of a symlink.
func (d Dir) Readlink(name string) (string, error) {
	buf := make([]byte, manifest.MaxTarget)
	n, err := retry(func() (int, error) { return unix.Readlinkat(int(d), name, buf) })
	return string(buf[:max(n, 0)]), pathError("readlink", name, err)
}

// Symlink makes a symlink.
func (d Dir) Symlink(target, name string) error {
	return do("symlink", name, func() error { return unix.Symlinkat(target, int(d), name) })
}

// Mkdir makes a subdirectory.
func (d Dir) Mkdir(name string, perm uint16) error {
	return do("mkdir", name, func() error { return unix.Mkdirat(int(d), name, uint32(perm)) })
}

// Remove removes anything but a directory.
func (d Dir) Remove(name string) error {
	return do("remove", name, func() error { return unix.Unlinkat(int(d), name, 0) })
}

// RemoveDir removes an empty subdirectory. For one that is not, its error is [fs.ErrExist].
func (d Dir) RemoveDir(name string) error {
	return do("remove", name, func() error { return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR) })
}

// Link gives name a second name.
func (d Dir) Link(name string, to Dir, toName string) error {
	return do("link", name, func() error { return unix.Linkat(int(d), name, int(to), toName, 0) })
}

// Replace renames name over whatever has the new name.
func (d Dir) Replace(name string, to Dir, toName string) error {
	return do("rename", toName, func() error { return unix.Renameat(int(d), name, int(to), toName) })
}

// Rename renames name, and fails with [fs.ErrExist] if the new name is taken.
// NFS and FUSE lack the flag for that, which leaves a moment between looking and renaming.
func (d Dir) Rename(name string, to Dir, toName string) error {
	if err := d.RenameExclusive(name, to, toName); !Refused(err) {
		return err
	}
	if _, err := to.Lstat(toName); err == nil {
		return pathError("rename", toName, unix.EEXIST)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.Replace(name, to, toName)
}

// RenameExclusive is [Dir.Rename] in one step. Not every system can: see [Refused].
func (d Dir) RenameExclusive(name string, to Dir, toName string) error {
	return do("rename", toName, func() error { return renameExclusive(int(d), name, int(to), toName) })
}

// Publish is [Dir.Rename] from a name that no other program uses. So a link
// and a removal can stand in for the flag, and only a disk with neither leaves that moment.
func (d Dir) Publish(name string, to Dir, toName string) error {
	if err := d.RenameExclusive(name, to, toName); !Refused(err) {
		return err
	}
	err := d.Link(name, to, toName)
	if Refused(err) {
		return d.Rename(name, to, toName)
	}
	if err == nil && d.Remove(name) != nil {
		_ = d.Remove(name) // The file is in place, so this must not fail the call.
	}
	return err
}

// Exchange swaps what two names stand for, in one step. Not every system can: see [Refused].
func (d Dir) Exchange(name string, with Dir, withName string) error {
	return do("rename", withName, func() error { return renameExchange(int(d), name, int(with), withName) })
}

// Chown gives name to an owner.
func (d Dir) Chown(name string, owner Owner) error {
	return do("change owner of", name, func() error {
		return unix.Fchownat(int(d), name, int(owner.User), int(owner.Group), unix.AT_SYMLINK_NOFOLLOW)
	})
}

// SetMtime sets the modification time of name, in nanoseconds.
func (d Dir) SetMtime(name string, mtime int64) error {
	t := unix.NsecToTimespec(mtime)
	return do("set time of", name, func() error {
		return unix.UtimesNanoAt(int(d), name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// Sync makes the names in d durable.
func (d Dir) Sync() error { return File(d).Sync() }

// Free returns how many bytes this user can still write to d's filesystem.
func (d Dir) Free() (int64, error) {
	var st unix.Statfs_t
	if err := unix.Fstatfs(int(d), &st); err != nil {
		return 0, pathError("statfs", ".", err)
	}
	if st.Blocks == 0 {
		return manifest.MaxSize, nil // The filesystem does not count.
	}
	return int64(st.Bavail * uint64(st.Bsize)), nil
}
