package tree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

const (
	// Heartbeat is how often a watcher is due without an event.
	Heartbeat = time.Second
	// maxTouched is the number of paths past which a scan of everything is as good, and needs no list.
	maxTouched = 100_000
)

// Health says how well events serve a watcher.
type Health struct {
	// Polling is why events are not used, or empty if they are.
	Polling string
	// Overflows counts the times that events were lost.
	Overflows uint64
}

// Watcher tells the scans of a workspace where to look. Events are only hints:
// what a scan finds on the disk is all that counts, and now and then one looks at everything.
//
// An event first waits in fresh until its burst is over, and then in touched for the next scan.
type Watcher struct {
	w    *Workspace
	dirs *watchedDirs
	// barrier is nil without events.
	barrier *barrier
	// due and sawEvent hold one signal each: for the scanning side, and for [Watcher.pace].
	due, sawEvent chan struct{}
	stop          chan struct{}
	running       sync.WaitGroup
	// outgrown means that dirs has given up, so that a watch must find its events elsewhere.
	outgrown atomic.Bool

	mu             sync.Mutex
	fresh, touched touches
	// began and latest are the times of the first event in fresh, and of the last one at all.
	began, latest time.Time
	health        Health
	// rescanAt is when everything is to be scanned again.
	rescanAt time.Time
	// monitored means that events come from git's monitor.
	monitored bool

	// forWatch means that a watch scans too. Only then do git's monitor or recent, which may be nil, stand in for dirs.
	forWatch, monitorTried bool
	recent                 *recentDirs

	// rules, index and base are those of the last scan. Only scans use them.
	rules, index string
	base         *manifest.Node
	// removals is the burst that a watch's scans hide, and removalsIndex stands for git's index before it.
	removals      removalBurst
	removalsIndex uint64
	settled       atomic.Pointer[manifest.Node]
}

// touches has the paths that may have changed, each with whether its name came or went. "" is everything.
type touches map[string]bool

func (t touches) add(path string, replaced bool) {
	if len(t) >= maxTouched {
		clear(t)
		path, replaced = "", true
	}
	t[path] = t[path] || replaced
}

// Watch starts to follow the workspace, until that is closed, and returns the
// same Watcher from then on. With poll it uses no events. It must not run beside a scan.
func (w *Workspace) Watch(poll bool) *Watcher {
	if w.watcher == nil {
		w.watcher = &Watcher{
			w: w, due: make(chan struct{}, 1), sawEvent: make(chan struct{}, 1), stop: make(chan struct{}),
			fresh: touches{}, touched: touches{},
		}
		w.watcher.running.Go(w.watcher.pace)
		if !poll {
			w.watcher.listen()
		}
	}
	if poll {
		w.watcher.outgrown.Store(false)
	}
	if poll && w.watcher.Health().Polling == "" {
		w.watcher.fallBack("polling was asked for")
	}
	return w.watcher
}

// listen starts to collect events.
func (x *Watcher) listen() {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		x.fallBack(whyNoEvents(err))
		return
	}
	x.dirs = newWatchedDirs(x.w.Root, events, x.outgrow)
	x.barrier = newBarrier(filepath.Join(x.w.stateDir, "barrier"), events)
	x.running.Go(func() {
		for event := range events.Events {
			if !x.barrier.takes(event) {
				x.noteEvent(event)
			}
		}
	})
	// fsnotify may hold its lock while it hands over an error, so this takes none of its own.
	x.running.Go(func() {
		for err := range events.Errors {
			x.noteError(err)
		}
	})
}

func (x *Watcher) close() {
	close(x.stop)
	x.dirs.close()
	x.recent.close()
	x.running.Wait()
}

// Due has a signal when a scan that follows events is worth making: after a burst of events, and at each [Heartbeat].
func (x *Watcher) Due() <-chan struct{} { return x.due }

// Health returns how the watcher has fared so far.
func (x *Watcher) Health() Health {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.health
}

func (x *Watcher) fallBack(reason string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.health.Polling, x.rescanAt = reason, time.Time{}
}

// outgrow is fallBack for a workspace that fsnotify cannot watch whole.
func (x *Watcher) outgrow(reason string) {
	x.fallBack(reason)
	x.outgrown.Store(true)
}

// lagging reports whether a change may have been made whose event is not yet
// queued. That holds for git's monitor too: FSEvents may deliver a cookie before earlier changes.
func (x *Watcher) lagging() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.health.Polling != "" || x.monitored
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (x *Watcher) note(path string, replaced bool) {
	_, name := manifest.Split(path)
	if ignore.IsReserved(name) && (name != gitDir || !replaced) {
		return
	}
	n := x.w.Cached().Find(path)
	x.mu.Lock()
	defer x.mu.Unlock()
	if n != nil && n.Kind == manifest.Opaque && n.Why < manifest.Special && !replaced && !IsRuleFile(name) {
		// A log that is left out holds up no burst, and starts none.
		x.touched.add(path, false)
		return
	}
	x.latest = time.Now()
	if len(x.fresh) == 0 {
		x.began = x.latest
	}
	x.fresh.add(path, replaced)
	signal(x.sawEvent)
}

func (x *Watcher) noteEvent(event fsnotify.Event) {
	x.note(x.dirs.relative(event.Name), event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename))
}

func (x *Watcher) noteOverflow() {
	x.mu.Lock()
	x.health.Overflows++
	x.mu.Unlock()
	x.note("", true)
}

func (x *Watcher) noteError(err error) {
	switch {
	case errors.Is(err, fsnotify.ErrEventOverflow):
		x.noteOverflow()
	case outOfDescriptors(err):
		x.outgrow(whyNoEvents(err))
		x.note("", true)
	case !gone(err):
		x.note("", true)
	}
}

// Touch tells a watched workspace that path, or something below it, may have changed. "" is the whole workspace.
func (w *Workspace) Touch(path string) {
	if x := w.watcher; x != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.touched.add(path, false)
	}
}

// release hands the events so far to the next scan.
func (x *Watcher) release() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for path, replaced := range x.fresh {
		x.touched.add(path, replaced)
	}
	x.fresh = touches{}
}

// FollowIndex has the next scan look at everything if key, which stands for what git
// tracks, has changed: a tracked file is selected although ignored, and no event tells of that.
func (x *Watcher) FollowIndex(key string) {
	if key != x.index {
		x.index = key
		x.w.Touch("")
	}
}

// scan is [Workspace.Scan] for a watched workspace. It sees every change that
// was made before the call: where events cannot promise that, it looks at everything.
func (x *Watcher) scan(ctx context.Context, o ScanOptions) (*manifest.Node, error) {
	if x.rules == "" || !x.w.native || x.lagging() || !x.barrier.pass(ctx) {
		x.w.Touch("")
	}
	x.release()
	return x.scanOnce(ctx, o)
}

// scanQuiet looks at the paths whose bursts of events are over, at a time when git is not rewriting them.
func (x *Watcher) scanQuiet(ctx context.Context, o ScanOptions) (*manifest.Node, error) {
	const tries = 3
	x.forWatch = true
	for try := 1; ; try++ {
		before := x.w.Cached()
		root, err := x.scanOnce(ctx, o)
		// What git has half done, such as a switch of branch, is no state to act on.
		if err != nil || root.Hash == before.Hash || try == tries || !x.awaitGit(ctx.Done()) {
			return root, err
		}
		x.catchUp()
	}
}

func (x *Watcher) scanOnce(ctx context.Context, o ScanOptions) (*manifest.Node, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start, startCPU := time.Now(), cpuTime()
	o.Rules.OnDemand = x.rules != ""
	rules, err := ignore.Open(ctx, x.w.Root.Path, o.Rules)
	if err != nil {
		return nil, err
	}
	o.Rules.OnDemand = false
	key := fmt.Sprintf("%#v %q", o.Rules, rules.Inherited())
	only := x.take(key, o.Base)
	if only != nil && len(only.below) == 0 {
		return x.w.Cached(), rules.Err()
	}
	s := x.w.newScanner(ctx, o, rules, only)
	s.dirs, x.rules = x.dirs, ""
	root, err := s.scan()
	if err != nil {
		return nil, err
	}
	x.rules, x.base = key, o.Base
	if only == nil {
		x.planRescan(time.Since(start), cpuTime()-startCPU)
	}
	if x.forWatch && x.outgrown.Load() {
		x.dirs.close()
		x.tryMonitor(ctx)
		if only == nil && x.Health().Polling != "" {
			x.watchRecent(root)
		}
	}
	return root, nil
}

// take returns where a scan with the given rules and baseline must look, and starts to collect for the next.
func (x *Watcher) take(rules string, base *manifest.Node) *pathSet {
	x.mu.Lock()
	touched, overdue, polling := x.touched, !time.Now().Before(x.rescanAt), x.health.Polling != ""
	x.touched = touches{}
	x.mu.Unlock()
	if polling {
		x.dirs.close()
	}
	only := new(pathSet)
	for path, replaced := range touched {
		only.add(path, true)
		if replaced {
			x.dirs.drop(path)
		}
	}
	if only.deep || overdue || rules != x.rules {
		return nil
	}
	// Another command's writes are in the baseline before their events are here. Unseen, they would read as taken back.
	for _, c := range manifest.Diff(x.base, base) {
		only.add(c.Path, false)
	}
	return only
}

// planRescan spaces the scans of everything by their cost. Beside events, they
// find what gives none: writes through a mapping, a hard link or another machine.
func (x *Watcher) planRescan(took, cpu time.Duration) {
	x.mu.Lock()
	defer x.mu.Unlock()
	pause := min(max(1000*took, 30*time.Second), 10*time.Minute)
	if x.health.Polling != "" {
		// That spends about a tenth of a core.
		pause = min(10*max(took, cpu), 30*time.Second)
	}
	x.rescanAt = time.Now().Add(pause)
}

// cpuTime returns how much of the processors this process has used.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
