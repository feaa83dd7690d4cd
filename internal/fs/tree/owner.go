package tree

import (
	"os"
	"sync"

	"github.com/sow/sow/internal/fs/rootfs"
)

// self owns what this process makes.
var self = sync.OnceValue(func() rootfs.Owner {
	return rootfs.Owner{User: uint32(os.Geteuid()), Group: uint32(os.Getegid())}
})

// inheritOwner gives a staged file the owner of the one that it replaces, as far as this user may.
func inheritOwner(staged location, owner rootfs.Owner) {
	if self().User != 0 {
		owner.User = self().User
	}
	if owner != self() {
		// Some disks keep no owners, which is no reason to go without the content.
		_ = staged.dir.Chown(staged.name, owner)
	}
}

// OwnerOfNew returns the function that gives a new path to the workspace's owner. It does
// nothing unless root works in another user's workspace, who could not otherwise change the path.
func OwnerOfNew(workspace *rootfs.Root) func(dir rootfs.Dir, name string) {
	if self().User == 0 {
		if root, err := workspace.Stat(); err == nil && root.Owner.User != 0 {
			return func(dir rootfs.Dir, name string) { inheritOwner(location{dir, name}, root.Owner) }
		}
	}
	return func(rootfs.Dir, string) {}
}
