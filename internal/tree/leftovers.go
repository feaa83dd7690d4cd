package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sow/sow/internal/durable"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/internal/store"
)

// tempPrefix starts the names of staged files. They are reserved: never scanned, watched or carried.
const tempPrefix = ".sow-tmp-"

var placesFormat = durable.Format{Name: "staging", Version: 1}

// stagingPlaces lists the directories that a link has staged files in, so that
// whatever a kill leaves there is found again without a search of the tree.
type stagingPlaces struct {
	prefix string

	mu    sync.Mutex
	log   durable.Log
	dirs  map[string]bool
	asked map[string]bool
}

func (w *Workspace) stagingPlaces(tag string) *stagingPlaces {
	p := &stagingPlaces{
		prefix: tempPrefix + tag + "-",
		log:    durable.Log{Format: placesFormat, Path: filepath.Join(w.stateDir, "staging-"+tag)},
		dirs:   map[string]bool{}, asked: map[string]bool{},
	}
	records, _ := p.log.Read()
	for _, dir := range records {
		p.dirs[string(dir)] = true
	}
	return p
}

// HasLeftovers reports whether an interrupted transfer of a link may have left staged files.
func (w *Workspace) HasLeftovers(tag string) bool { return len(w.stagingPlaces(tag).dirs) > 0 }

// Sweep removes all that interrupted transfers of a link left.
func (w *Workspace) Sweep(tag string) { w.Begin(TxnOptions{Tag: tag}).Close(nil) }

func (p *stagingPlaces) note(dir string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dirs[dir] {
		return nil
	}
	p.dirs[dir] = true
	return p.log.Append([]byte(dir), false)
}

// firstAsked reports whether this is the first call for a staged path. After it, a file there is this transaction's own.
func (p *stagingPlaces) firstAsked(path string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := !p.asked[path]
	p.asked[path] = true
	return first
}

// Close removes the staged files that were not committed, and locks read-only
// directories again. If the transaction was interrupted, by cause, large files
// stay for the next one to resume from, unless it is the disk that is full.
func (t *Txn) Close(cause error) {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	resumable := cause != nil && !rootfs.Exhausted(cause)
	left := false
	for path := range t.places.dirs {
		dir, err := cursor.Enter(path)
		if err != nil {
			continue
		}
		names, _ := dir.List()
		for _, name := range names {
			if !strings.HasPrefix(name, t.places.prefix) {
				continue
			}
			if info, err := dir.Lstat(name); err == nil && resumable && info.Size > store.MaxFile {
				left = true
			} else if err := t.unlocking(dir, path, func() error { return dir.Remove(name) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
				left = true
			}
		}
	}
	if !left && !resumable && len(t.places.dirs) > 0 {
		_ = os.Remove(t.places.log.Path)
	}
	t.relock(cursor)
}

func (t *Txn) relock(cursor *rootfs.Cursor) {
	for path, perm := range t.unlocked {
		if dir, err := cursor.Enter(path); err == nil {
			_ = dir.Chmod(perm)
		}
		delete(t.unlocked, path)
	}
}
