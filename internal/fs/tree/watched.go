package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// watchedDirs are the directories whose events arrive: those that scans have entered. The nil value watches none.
type watchedDirs struct {
	root string
	// giveUp is told why events can no longer be had.
	giveUp func(reason string)
	// perEntry means that each entry of a watched directory takes one of so many descriptors.
	perEntry    bool
	descriptors int

	mu sync.Mutex
	// events is nil once it is closed.
	events  *fsnotify.Watcher
	byPath  map[string]*watchedDir
	byInode map[uint64]string
	// spare is how many more entries may be watched, where each takes a descriptor.
	spare int
	// reached is how many directories were watched when that ended.
	reached int
}

type watchedDir struct {
	inode   uint64
	entries int
	below   map[string]bool
}

// descriptorPerEntry holds for kqueue. inotify watches a directory's entries for nothing.
const descriptorPerEntry = runtime.GOOS != "linux"

func newWatchedDirs(root *rootfs.Root, events *fsnotify.Watcher, giveUp func(string)) *watchedDirs {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	// The other half is for the transfers.
	descriptors := int(min(limit.Cur, 1<<30) / 2)
	return &watchedDirs{
		root: filepath.Clean(root.Path), giveUp: giveUp, events: events,
		byPath: map[string]*watchedDir{}, byInode: map[uint64]string{},
		perEntry: descriptorPerEntry, descriptors: descriptors, spare: descriptors,
	}
}

func (d *watchedDirs) absolute(path string) string { return filepath.Join(d.root, path) }

func (d *watchedDirs) relative(name string) string {
	return strings.TrimLeft(strings.TrimPrefix(name, d.root), "/")
}

func (d *watchedDirs) holds(path string, inode uint64) bool {
	info, err := os.Lstat(d.absolute(path))
	return err == nil && info.Sys().(*syscall.Stat_t).Ino == inode
}

// enter watches a directory that is about to be listed, and reports whether it had not been so far.
func (d *watchedDirs) enter(path string, inode uint64) bool {
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.byPath[path]; d.events == nil || known != nil && known.inode == inode {
		return false
	}
	d.dropLocked(path)
	// fsnotify would go on to report a moved directory under its old name.
	if old, ok := d.byInode[inode]; ok && !d.holds(old, inode) {
		d.dropLocked(old)
	}
	if err := d.events.Add(d.absolute(path)); err != nil {
		// The parent has an event when such a directory is back, or can be read. With kqueue, an entry may be to blame.
		passing := gone(err) || errors.Is(err, fs.ErrPermission)
		if !passing || d.perEntry && d.holds(path, inode) {
			d.abandon(whyNoEvents(err))
		}
		return true
	}
	d.byPath[path], d.byInode[inode] = &watchedDir{inode: inode}, path
	if above, _ := manifest.Split(path); path != "" && d.byPath[above] != nil {
		parent := d.byPath[above]
		if parent.below == nil {
			parent.below = map[string]bool{}
		}
		parent.below[path] = true
	}
	return true
}

// listed counts a directory's entries against the descriptor limit.
func (d *watchedDirs) listed(path string, entries int) {
	if d == nil || !d.perEntry {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.byPath[path]; known != nil {
		d.spare += known.entries - entries
		known.entries = entries
		if d.spare < 0 {
			d.abandon(tooManyForKqueue)
		}
	}
}

// scanned gives up at an entry that kqueue cannot open, such as a dangling symlink.
// fsnotify stops reading a changed directory there, and never reports new names that sort after it.
func (d *watchedDirs) scanned(path string, entries []manifest.Node) {
	if d == nil || !d.perEntry {
		return
	}
	for i := range entries {
		if kind := entries[i].Kind; kind != manifest.Symlink && kind != manifest.Opaque {
			continue
		}
		entry := manifest.Join(path, entries[i].Name)
		if d.watches(path) && unopenable(d.absolute(entry)) {
			d.mu.Lock()
			d.abandon("kqueue cannot open " + quote.Name(entry) + "; remove it, or " + installMonitor)
			d.mu.Unlock()
		}
	}
}

func (d *watchedDirs) watches(path string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byPath[path] != nil
}

// unopenable reports a name that is there, but leads to nothing that can be read.
func unopenable(name string) bool {
	if unix.Access(name, unix.R_OK) == nil {
		return false
	}
	_, err := os.Lstat(name)
	return err == nil
}

// affordable returns how many watches or descriptors may be held after giving up: at most half of what there was.
func (d *watchedDirs) affordable() int {
	const mostWatches, mostDescriptors = 1000, 10_000
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.perEntry {
		return min(d.descriptors/2, mostDescriptors)
	}
	return min(d.reached/2, mostWatches)
}

// drop stops watching path and all below it. "" is everything.
func (d *watchedDirs) drop(path string) {
	if d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.dropLocked(path)
	}
}

func (d *watchedDirs) dropLocked(path string) {
	known := d.byPath[path]
	if known == nil {
		return
	}
	for below := range known.below {
		d.dropLocked(below)
	}
	if above, _ := manifest.Split(path); d.byPath[above] != nil {
		delete(d.byPath[above].below, path)
	}
	if d.byInode[known.inode] == path {
		delete(d.byInode, known.inode)
	}
	delete(d.byPath, path)
	d.spare += known.entries
	// The watch of a directory that is gone has ended by itself.
	_ = d.events.Remove(d.absolute(path))
}

// abandon gives all watches back, since other programs need some too.
func (d *watchedDirs) abandon(reason string) {
	d.giveUp(reason)
	d.closeLocked()
}

func (d *watchedDirs) close() {
	if d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.closeLocked()
	}
}

func (d *watchedDirs) closeLocked() {
	if d.events != nil {
		_ = d.events.Close()
		d.reached = len(d.byPath)
		d.events, d.byPath, d.byInode = nil, nil, nil
	}
}

// gone reports the errors of watching, or ceasing to watch, what has just vanished.
func gone(err error) bool { return rootfs.Missing(err) || errors.Is(err, syscall.EINVAL) }

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

const (
	installMonitor   = "install git 2.37 or later, whose file system monitor sow then uses"
	tooManyForKqueue = "there are too many files for kqueue; ignore large directories, or " + installMonitor
)

func whyNoEvents(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return "the limit on watched directories is reached; raise fs.inotify.max_user_watches with sysctl, or ignore large directories"
	case outOfDescriptors(err) && descriptorPerEntry:
		return tooManyForKqueue
	case outOfDescriptors(err):
		return "the limit on watching programs is reached; raise fs.inotify.max_user_instances with sysctl"
	}
	return "events are not available: " + err.Error()
}
