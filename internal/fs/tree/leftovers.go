package tree

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// tempPrefix starts the names of staged files. They are reserved: never scanned, watched or carried.
const tempPrefix = ".sow-tmp-"

var placesFormat = durable.Format{Name: "staging", Version: 1}

// stagingPlaces lists the directories that a link has staged files in or opened
// up, so that whatever a kill leaves there is found again without a search of the tree.
type stagingPlaces struct {
	prefix string
	// inherited means that an earlier transaction did not clean up, and unlocked has what it opened up.
	inherited bool
	unlocked  map[string]uint16

	mu    sync.Mutex
	log   durable.Log
	dirs  map[string]bool
	asked map[string]bool
}

// stagingPlace is a record of the list.
type stagingPlace struct {
	dir      string
	unlocked bool
	perm     uint16
}

func (p *stagingPlace) Code(c *codec.Codec) {
	c.String(&p.dir)
	c.Bool(&p.unlocked)
	codec.Uint(c, &p.perm)
	c.Require(p.dir == "" || manifest.ValidPath(p.dir))
}

func (w *Workspace) stagingPlaces(tag string) *stagingPlaces {
	p := &stagingPlaces{
		prefix: tempPrefix + tag + "-",
		log:    durable.Log{Format: placesFormat, Path: filepath.Join(w.stateDir, "staging-"+tag), Salvage: true},
		dirs:   map[string]bool{}, asked: map[string]bool{}, unlocked: map[string]uint16{},
	}
	records, _ := p.log.Read()
	for _, record := range records {
		var place stagingPlace
		if codec.Decode(record, &place) != nil {
			continue
		}
		p.dirs[place.dir], p.inherited = true, true
		if place.unlocked {
			p.unlocked[place.dir] = place.perm
		}
	}
	return p
}

// HasLeftovers reports whether an interrupted transfer of a link may have left staged files.
func (w *Workspace) HasLeftovers(tag string) bool { return w.stagingPlaces(tag).inherited }

// Sweep removes all that interrupted transfers of a link left.
func (w *Workspace) Sweep(tag string) { w.Begin(TxnOptions{Tag: tag}).Close(nil) }

func (p *stagingPlaces) note(dir string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dirs[dir] {
		return nil
	}
	return p.add(stagingPlace{dir: dir})
}

// noteUnlocked records the permissions that a directory is to get back.
func (p *stagingPlaces) noteUnlocked(dir string, perm uint16) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.add(stagingPlace{dir: dir, unlocked: true, perm: perm})
}

func (p *stagingPlaces) add(place stagingPlace) error {
	err := p.log.Append(codec.Append(nil, &place), false)
	if err == nil {
		p.dirs[place.dir] = true
	}
	return err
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
	_ = t.early.wait()
	stays := func(_ string, info rootfs.Info) bool { return resumable && info.Size > store.MaxFile }
	swept := !t.places.inherited && t.strays.Load() == 0 || t.sweep(cursor, stays)
	if relocked := t.relock(cursor); swept && relocked && len(t.places.dirs) > 0 {
		_ = os.Remove(t.places.log.Path)
	}
}

// sweep removes the link's staged files, but for those that stay, and reports whether none is left.
func (t *Txn) sweep(cursor *rootfs.Cursor, stays func(path string, info rootfs.Info) bool) (clean bool) {
	paths, listed := t.stagedFiles(cursor)
	clean = listed
	for _, path := range paths {
		dir, name, err := cursor.Parent(path)
		if err == nil {
			if info, err := dir.Lstat(name); err == nil && stays(path, info) {
				clean = false
				continue
			}
			err = t.unlocking(dir, cursor.Path(), func() error {
				if isWaitingDir(name) {
					return fillGap(location{dir, name}, true)
				}
				return dir.Remove(name)
			})
		}
		clean = clean && (err == nil || rootfs.Missing(err))
	}
	return clean
}

// stagedFiles returns the paths of the link's staged files, and whether each of their directories could be listed.
func (t *Txn) stagedFiles(cursor *rootfs.Cursor) (paths []string, listed bool) {
	listed = true
	for path := range t.places.dirs {
		dir, err := cursor.Enter(path)
		var names []string
		if err == nil {
			names, err = dir.List()
		}
		if rootfs.Missing(err) && t.places.inherited {
			return t.searchStagedFiles(), true
		}
		listed = listed && (err == nil || rootfs.Missing(err))
		for _, name := range names {
			if strings.HasPrefix(name, t.places.prefix) {
				paths = append(paths, manifest.Join(path, name))
			}
		}
	}
	if int64(len(paths)) < t.strays.Load() {
		return t.searchStagedFiles(), true
	}
	return paths, listed
}

// searchStagedFiles looks through the whole tree, since someone has moved a directory with staged files in it.
func (t *Txn) searchStagedFiles() (paths []string) {
	_ = fs.WalkDir(os.DirFS(t.Root.Path), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), t.places.prefix) {
			paths = append(paths, path)
		}
		return nil
	})
	for _, path := range paths {
		dir, _ := manifest.Split(path)
		_ = t.places.note(dir)
	}
	return paths
}

// relock gives opened directories their permissions back, unless someone has set others since.
func (t *Txn) relock(cursor *rootfs.Cursor) (all bool) {
	all = true
	for path, perm := range t.unlocked {
		dir, err := cursor.Enter(path)
		var info rootfs.Info
		if err == nil {
			info, err = dir.Stat()
		}
		if err == nil && info.Perm == perm|0o200 {
			err = dir.Chmod(perm)
		}
		all = all && (err == nil || rootfs.Missing(err))
	}
	clear(t.unlocked)
	return all
}

// sweepEarlier removes what interrupted transfers staged, which would keep a directory from going, or move with it.
func (c *committer) sweepEarlier() error {
	if !c.places.inherited {
		return nil
	}
	own := map[string]bool{}
	for i := range c.steps {
		if s := &c.steps[i]; s.state == staged {
			own[c.stagedPath(s)] = true
		}
	}
	c.sweep(c.from, func(path string, _ rootfs.Info) bool { return own[path] })
	return nil
}
