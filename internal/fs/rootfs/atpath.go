package rootfs

import "golang.org/x/sys/unix"

// AtPath reports whether the root's path still leads to the directory that was opened.
// While that is open, no other can have its inode.
func (r *Root) AtPath() bool {
	var opened, now unix.Stat_t
	if unix.Fstat(int(r.Dir), &opened) != nil || unix.Stat(r.Path, &now) != nil {
		return false
	}
	return opened.Dev == now.Dev && opened.Ino == now.Ino && opened.Nlink > 0
}
