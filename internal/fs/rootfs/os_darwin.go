package rootfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// keepAtime has no flag on macOS.
const keepAtime = 0

func renameExclusive(from int, name string, to int, toName string) error {
	return unix.RenameatxNp(from, name, to, toName, unix.RENAME_EXCL)
}

func renameExchange(from int, name string, to int, toName string) error {
	return unix.RenameatxNp(from, name, to, toName, unix.RENAME_SWAP)
}

// fullSync reaches past the drive's cache, where fsync stops, on the filesystems that offer that.
func fullSync(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0); err == nil {
		return nil
	}
	return unix.Fsync(fd)
}

// Writers cannot tell: the system has no leases.
func (File) Writers() Writers { return UnknownWriters }

// SetMtime sets the modification time of f, to the microsecond.
func (f File) SetMtime(mtime int64) error {
	t := unix.NsecToTimeval(mtime)
	return unix.Futimes(int(f), []unix.Timeval{t, t})
}

// StartFlush does nothing: the system has no such hint.
func (File) StartFlush(_, _ int64) {}

// Uncache does nothing: the system has no such hint.
func (File) Uncache(int64) {}

// SyncAll makes everything on d's volume durable. It makes the call behind fsync_volume_np(3), which
// x/sys lacks, with the numbers of XNU's sys/fsctl.h. sync(2) would only start the writes.
func (d Dir) SyncAll() error {
	const syncVolume, wait = 0x80044101, 1 << 1 // FSIOC_SYNC_VOLUME, FSCTL_SYNC_WAIT
	flags := uint32(wait)
	//nolint:staticcheck // Only cgo reaches libSystem's wrapper.
	if _, _, errno := unix.Syscall6(unix.SYS_FFSCTL, uintptr(d), syncVolume, uintptr(unsafe.Pointer(&flags)), 0, 0, 0); errno != 0 {
		_ = unix.Sync() // A sandbox may forbid the call.
	}
	return d.Sync()
}

// Refresh does nothing: the system has no such request.
func (Dir) Refresh(string) {}

// Birth returns when d was created, in nanoseconds, or 0 if the filesystem does not say.
func (d Dir) Birth() int64 {
	var st unix.Stat_t
	if unix.Fstat(int(d), &st) != nil {
		return 0
	}
	return max(st.Btim.Nano(), 0)
}

// Mount returns the mount that d is on.
func (d Dir) Mount() Mount {
	var st unix.Stat_t
	_ = unix.Fstat(int(d), &st)
	return Mount{device: uint64(st.Dev)}
}

// Native reports whether d is on a filesystem known to keep modes, and to
// change a directory's times whenever its names change.
func (d Dir) Native() bool {
	var st unix.Statfs_t
	return unix.Fstatfs(int(d), &st) == nil && unix.ByteSliceToString(st.Fstypename[:]) == "apfs"
}

func bindAbstract(string) (File, error) { return NoFile, unix.ENOLCK }
