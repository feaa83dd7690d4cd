package rootfs

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keepAtime spares the first read after a change from writing the inode. Only a file's owner may ask for it.
const keepAtime = unix.O_NOATIME

func renameExclusive(from int, name string, to int, toName string) error {
	return unix.Renameat2(from, name, to, toName, unix.RENAME_NOREPLACE)
}

func renameExchange(from int, name string, to int, toName string) error {
	return unix.Renameat2(from, name, to, toName, unix.RENAME_EXCHANGE)
}

func fullSync(fd int) error { return unix.Fsync(fd) }

// Writers asks by taking a read lease, which the kernel denies while there are any. f must be open only for reading.
func (f File) Writers() Writers {
	_, err := unix.FcntlInt(uintptr(f), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(uintptr(f), unix.F_SETLEASE, unix.F_UNLCK)
		return NoWriters
	// A network filesystem denies it for reasons of its own.
	case errors.Is(err, unix.EAGAIN) && (Dir(f).Native() || Dir(f).filesystem() == unix.OVERLAYFS_SUPER_MAGIC):
		return SomeWriters
	}
	return UnknownWriters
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

// StartFlush has the disk begin on a range, so that the flush that follows has less to wait for.
func (f File) StartFlush(offset, length int64) {
	_ = unix.SyncFileRange(int(f), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// Uncache says that the first length bytes of f will not be read again soon.
func (f File) Uncache(length int64) { _ = unix.Fadvise(int(f), 0, length, unix.FADV_DONTNEED) }

// SyncAll makes everything on d's filesystem durable.
func (d Dir) SyncAll() error {
	err := unix.Syncfs(int(d))
	if Refused(err) {
		unix.Sync()
		return nil
	}
	return pathError("flush", ".", err)
}

// Refresh has the kernel ask the filesystem about name, in place of what it has cached.
func (d Dir) Refresh(name string) {
	_ = unix.Statx(int(d), name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, new(unix.Statx_t))
}

// Birth returns when d was created, in nanoseconds, or 0 if the filesystem does not say.
func (d Dir) Birth() int64 {
	var st unix.Statx_t
	if unix.Statx(int(d), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}

// Mount returns the mount that d is on. Before Linux 5.8, two mounts of one filesystem look alike.
func (d Dir) Mount() Mount {
	var st unix.Statx_t
	if unix.Statx(int(d), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) == nil {
		return Mount{device: unix.Mkdev(st.Dev_major, st.Dev_minor), id: st.Mnt_id}
	}
	var plain unix.Stat_t
	_ = unix.Fstat(int(d), &plain)
	return Mount{device: plain.Dev}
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

func bindAbstract(name string) (File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return NoFile, err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + name}); err != nil {
		File(fd).Discard()
		return NoFile, err
	}
	return File(fd), nil
}
