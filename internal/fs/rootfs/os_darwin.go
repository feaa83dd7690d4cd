package rootfs

import "golang.org/x/sys/unix"

func renameExclusive(from int, name string, to int, toName string) error {
	return unix.RenameatxNp(from, name, to, toName, unix.RENAME_EXCL)
}

// Sync makes f durable. fsync alone stops at the drive's cache, and only some filesystems offer more.
func (f File) Sync() error {
	if _, err := unix.FcntlInt(uintptr(f), unix.F_FULLFSYNC, 0); err == nil {
		return nil
	}
	return unix.Fsync(int(f))
}

// SetMtime sets the modification time of f, to the microsecond.
func (f File) SetMtime(mtime int64) error {
	t := unix.NsecToTimeval(mtime)
	return unix.Futimes(int(f), []unix.Timeval{t, t})
}

// Reserve does nothing: it is a hint for ext4.
func (File) Reserve(_, _ int64) {}

// StartFlush does nothing: the system has no such hint.
func (File) StartFlush(_, _ int64) {}

// Uncache does nothing: the system has no such hint.
func (File) Uncache(int64) {}

// SyncAll makes everything on d's filesystem durable.
func (d Dir) SyncAll() error {
	if err := unix.Sync(); err != nil {
		return err
	}
	return d.Sync()
}

// Birth returns when d was created, in nanoseconds, or 0 if the filesystem does not say.
func (d Dir) Birth() int64 {
	var st unix.Stat_t
	if unix.Fstat(int(d), &st) != nil {
		return 0
	}
	return max(st.Btim.Nano(), 0)
}

// Native reports whether d is on a filesystem known to keep modes, and to
// change a directory's times whenever its names change.
func (d Dir) Native() bool {
	var st unix.Statfs_t
	return unix.Fstatfs(int(d), &st) == nil && unix.ByteSliceToString(st.Fstypename[:]) == "apfs"
}
