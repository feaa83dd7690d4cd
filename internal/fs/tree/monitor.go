package tree

import (
	"context"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/git/fsmonitor"
	"github.com/sow/sow/manifest"
)

// monitorPoll is how often git's monitor is asked, since it tells nothing by itself.
const monitorPoll = 100 * time.Millisecond

// tryMonitor turns to git's monitor if kqueue has given up, once. It is no help
// against the limits of inotify, which it uses too, and for ignored directories as well.
func (x *Watcher) tryMonitor(ctx context.Context) {
	if x.monitorTried || !x.dirs.perEntry {
		return
	}
	daemon, err := fsmonitor.Start(ctx, x.w.Root.Path)
	x.monitorTried = err == nil || ctx.Err() == nil
	if err != nil {
		return
	}
	x.mu.Lock()
	x.health.Polling, x.monitored = "", true
	x.mu.Unlock()
	// No one saw what happened before the daemon was up.
	x.note("", true)
	x.running.Go(func() { x.followMonitor(daemon) })
}

// followMonitor notes the daemon's events until either it or the watcher ends.
func (x *Watcher) followMonitor(daemon *fsmonitor.Daemon) {
	defer daemon.Close()
	ctx, cancel := context.WithCancel(context.Background())
	x.running.Go(func() {
		<-x.stop
		cancel()
	})
	for wait.Sleep(ctx, monitorPoll) == nil {
		paths, err := daemon.Changes(ctx)
		if err != nil {
			x.fallBack("git's file system monitor has stopped; start the watch again to use it")
			return
		}
		for _, path := range paths {
			x.noteMonitored(path)
		}
	}
}

func (x *Watcher) noteMonitored(path string) {
	if path == fsmonitor.Everything {
		x.noteOverflow()
		return
	}
	path, isDir := strings.CutSuffix(path, "/")
	// The monitor also reports what lies in directories that are left out. Such a one counts as a file that was written to.
	cached := x.w.Cached()
	for above := range manifest.Ancestors(path) {
		if cached.Find(above).Value().Kind == manifest.Opaque {
			x.note(above, false)
			return
		}
	}
	x.note(path, isDir)
}
