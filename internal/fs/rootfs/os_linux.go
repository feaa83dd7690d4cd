package rootfs

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

func renameExclusive(from int, name string, to int, toName string) error {
	return unix.Renameat2(from, name, to, toName, unix.RENAME_NOREPLACE)
}

// Sync makes f durable.
func (f File) Sync() error {
	_, err := retry(func() (int, error) { return 0, unix.Fsync(int(f)) })
	return err
}

// SetMtime sets the modification time of f, in nanoseconds.
func (f File) SetMtime(mtime int64) error {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(mtime)}
	// x/sys has no futimens, which is utimensat with no path.
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(f), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// Reserve says that a long range is about to be written. On ext4, allocating it at once saves
// a third of the cost of that. Other filesystems gain nothing, and Btrfs would not compress it.
func (f File) Reserve(offset, length int64) {
	if Dir(f).filesystem() == unix.EXT4_SUPER_MAGIC {
		_ = unix.Fallocate(int(f), unix.FALLOC_FL_KEEP_SIZE, offset, length)
	}
}

// StartFlush has the disk begin on a range, so that the flush that follows has less to wait for.
func (f File) StartFlush(offset, length int64) {
	_ = unix.SyncFileRange(int(f), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// Uncache says that the first length bytes of f will not be read again soon.
func (f File) Uncache(length int64) { _ = unix.Fadvise(int(f), 0, length, unix.FADV_DONTNEED) }

// SyncAll makes everything on d's filesystem durable.
func (d Dir) SyncAll() error {
	err := unix.Syncfs(int(d))
	if errors.Is(err, errors.ErrUnsupported) {
		unix.Sync()
		return nil
	}
	return pathError("flush", ".", err)
}

// Birth returns when d was created, in nanoseconds, or 0 if the filesystem does not say.
func (d Dir) Birth() int64 {
	var st unix.Statx_t
	if unix.Statx(int(d), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}

// Native reports whether d is on a filesystem known to keep modes, and to
// change a directory's times whenever its names change.
func (d Dir) Native() bool {
	switch d.filesystem() {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.F2FS_SUPER_MAGIC:
		return true
	}
	return false
}

// filesystem returns the magic number of d's filesystem, or 0.
func (d Dir) filesystem() uint32 {
	var st unix.Statfs_t
	_ = unix.Fstatfs(int(d), &st)
	return uint32(st.Type)
}
