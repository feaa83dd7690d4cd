package tree

import (
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/fs/rootfs"
)

// reaper puts off the freeing of replaced files, which can take longer than their
// renames, until the transaction is over. A file is freed when its last descriptor closes.
type reaper struct {
	// able is false on NFS and FUSE, which keep a removed file under another name while it is open.
	able bool
	// room is how many small files may be held.
	room int

	mu    sync.Mutex
	files []rootfs.File
}

// expect makes room for n files, as far as descriptors are plentiful.
func (r *reaper) expect(n int, w *Workspace) {
	const most, others = 4000, 96
	var limit syscall.Rlimit
	if n <= fewFlushes || !r.able || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur < 1024 {
		return
	}
	r.room = int(min(limit.Cur/8, most))
	// Each growth of the descriptor table stalls for milliseconds, so it grows once, and meanwhile.
	w.background.Go(func() {
		if fd, err := unix.FcntlInt(uintptr(w.Root.Dir), unix.F_DUPFD_CLOEXEC, min(n, most)+others); err == nil {
			rootfs.File(fd).Discard()
		}
	})
}

func (r *reaper) hold(dir rootfs.Dir, name string, size int64) {
	const large, fewLarge = 16 << 20, 4
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.files) < r.room || r.able && size >= large && len(r.files) < fewLarge {
		if file, err := dir.OpenBare(name); err == nil {
			r.files = append(r.files, file)
		}
	}
}

func (r *reaper) release(w *Workspace) {
	files := r.files
	r.files = nil
	w.background.Go(func() {
		for _, file := range files {
			file.Discard()
		}
	})
}
