package rootfs

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/manifest"
)

// Info is what stat says of an inode. Kind is Opaque for a socket, FIFO or device.
type Info struct {
	manifest.Stat
	Kind  manifest.Kind
	Size  int64
	Links uint64
	Owner Owner
}

// Owner is the user and the group that an inode belongs to.
type Owner struct{ User, Group uint32 }

// Mount identifies a mounted filesystem. A rename works only within one.
type Mount struct{ device, id uint64 }

func infoOf(st *unix.Stat_t) Info {
	info := Info{
		Stat: manifest.Stat{Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino, Perm: uint16(st.Mode & 0o777)},
		Kind: manifest.Opaque, Size: st.Size, Owner: Owner{st.Uid, st.Gid},
		Links: uint64(st.Nlink), //nolint:unconvert // Its type varies by platform.
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Kind = manifest.File
	case unix.S_IFDIR:
		info.Kind = manifest.Dir
	case unix.S_IFLNK:
		info.Kind = manifest.Symlink
	}
	return info
}

// Exec reports whether the owner may execute the file, which is all of a mode that git keeps.
func (i Info) Exec() bool { return i.Perm&0o100 != 0 }

// Matches reports whether the inode has the identity and times that were remembered.
func (i Info) Matches(old manifest.Stat) bool {
	return i.Mtime == old.Mtime && i.Ctime == old.Ctime && i.Inode == old.Inode && i.Perm == old.Perm
}

// Unchanged reports whether the inode is certain to be as it was when n was scanned.
func (i Info) Unchanged(n *manifest.Node) bool {
	return n != nil && n.Stat.Settled && n.Kind == i.Kind && i.Matches(n.Stat) && (i.Kind != manifest.File || i.Size == n.Size)
}

// Settle sets Settled, given a time from before the stat and the read that followed it.
func (i *Info) Settle(before time.Time) { i.Settled = Aged(i.Mtime, before) && Aged(i.Ctime, before) }

// Tick is longer than a step of the kernel's clock for file times.
const Tick = 25 * time.Millisecond

// Aged reports whether a write at now, or later, would get a timestamp other
// than stamp. This is git's rule for racy timestamps: the kernel's clock ticks
// every few milliseconds, and FAT's every two seconds.
func Aged(stamp int64, now time.Time) bool {
	tick := Tick
	if stamp%int64(10*time.Millisecond) == 0 {
		tick = 2*time.Second + tick
	}
	age := time.Duration(now.UnixNano() - stamp)
	return age > tick || age < -time.Minute
}
