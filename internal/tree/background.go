package tree

import (
	"errors"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/rootfs"
)

// earlyFlush keeps the disk busy while files still arrive, so that the commit's own flush has little left.
type earlyFlush struct {
	running sync.WaitGroup

	mu      sync.Mutex
	pending int64
	busy    bool
	err     error
}

// wrote counts a small file, and starts a flush if enough is waiting.
func (f *earlyFlush) wrote(root *rootfs.Root, size int64) {
	const overhead, enough = 4 << 10, 16 << 20
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending += size + overhead; f.pending < enough || f.busy || f.err != nil {
		return
	}
	f.pending, f.busy = 0, true
	f.running.Go(func() {
		err := root.SyncAll()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.busy, f.err = false, errors.Join(f.err, err)
	})
}

// wait returns what went wrong, which the system reports to only one flush.
func (f *earlyFlush) wait() error {
	f.running.Wait()
	return f.err
}

// reaper puts off the freeing of replaced files, which can take longer than their
// renames, until the transaction is over. A file is freed when its last descriptor closes.
type reaper struct {
	files []rootfs.File
	// room is how many small files may be held.
	room int
}

// expect makes room for n files, as far as descriptors are plentiful.
func (r *reaper) expect(n int, w *Workspace) {
	const most, others = 4000, 96
	var limit syscall.Rlimit
	if n <= fewFlushes || !w.native || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur < 1024 {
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
	if len(r.files) < r.room || size >= large && len(r.files) < fewLarge {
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
