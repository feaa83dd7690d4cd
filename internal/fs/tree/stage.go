package tree

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// TxnOptions say how a transaction treats the workspace.
type TxnOptions struct {
	// Tag tells this link's staged files from those of others. It is part of their names.
	Tag string
	// Direct writes new small files under their final names. Only a first seed
	// may: after a kill, they can be cut short.
	Direct bool
	// Keeper saves what is replaced or removed. It may be nil.
	Keeper Keeper
}

// Txn stages changes, and then commits each one that finds its old version still in place.
// It implements delta.Sink, and must be closed.
type Txn struct {
	*Workspace
	TxnOptions
	places *stagingPlaces
	early  earlyFlush
	open   rootfs.OpenFiles
	// giveToOwner is called for each new path.
	giveToOwner func(dir rootfs.Dir, name string)
	// strays counts the staged files that have not been renamed.
	strays atomic.Int64

	mu    sync.Mutex
	steps []step
	moves []directoryMove
	// renamedFrom has the old path of each new file that comes by a rename.
	renamedFrom map[string]string
	// unlocked has the permissions of the read-only directories that were opened up.
	unlocked map[string]uint16
}

// step is one path's change.
type step struct {
	delta.Item
	// stat describes the staged or applied file.
	stat manifest.Stat
	// displaces is the old version, from when it is verified until it is removed.
	displaces *displacement
	// stagedIn is the length of the path of the directory that holds the staged file.
	stagedIn uint16
	state    stepState
}

type stepState uint8

const (
	unstaged stepState = iota // it needs no content
	staged
	applied
	failed
)

// Begin starts a transaction.
func (w *Workspace) Begin(o TxnOptions) *Txn {
	places := w.stagingPlaces(o.Tag)
	return &Txn{Workspace: w, TxnOptions: o, giveToOwner: OwnerOfNew(w.Root), places: places, unlocked: places.unlocked}
}

func (t *Txn) add(s step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, s)
}

// Expect makes room for n changes.
func (t *Txn) Expect(n int) { t.steps = make([]step, 0, n) }

// Add takes a change that needs no content.
func (t *Txn) Add(item delta.Item) { t.add(step{Item: item}) }

// stagedName is the same in every run, so that a large file can resume.
func (t *Txn) stagedName(path string) string {
	hash := manifest.Sum([]byte(path))
	return t.places.prefix + hex.EncodeToString(hash[:10])
}

func (t *Txn) stagedPath(s *step) string {
	return manifest.Join(s.Path[:s.stagedIn], t.stagedName(s.Path))
}

// unlocking runs change, which alters dir. If that is read-only, it is opened up until the transaction closes.
func (t *Txn) unlocking(dir rootfs.Dir, path string, change func() error) error {
	err := change()
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	t.mu.Lock()
	info, err := dir.Stat()
	readOnly := err == nil && info.Perm&0o200 == 0
	if readOnly && t.places.noteUnlocked(path, info.Perm) == nil && dir.Chmod(info.Perm|0o200) == nil {
		t.unlocked[path] = info.Perm
	}
	t.mu.Unlock()
	return change()
}

// makeDirs enters the directory at path, making those that are missing.
func (t *Txn) makeDirs(cursor *rootfs.Cursor, path string) (rootfs.Dir, error) {
	for made := -1; ; {
		dir, err := cursor.Enter(path)
		reached := cursor.Path()
		if !errors.Is(err, fs.ErrNotExist) || len(reached) <= made {
			return dir, err
		}
		next := path
		for parent := range manifest.Ancestors(path) {
			if len(parent) > len(reached) {
				next = parent
			}
		}
		_, name := manifest.Split(next)
		err = t.unlocking(dir, reached, func() error { return dir.Mkdir(name, 0o777) })
		if err == nil {
			t.giveToOwner(dir, name)
		} else if !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
		made = len(reached)
	}
}

// stagingDir enters the nearest directory above path that exists, which is on the filesystem that path will be on.
func (t *Txn) stagingDir(cursor *rootfs.Cursor, path string) (rootfs.Dir, error) {
	parent, _ := manifest.Split(path)
	dir, err := cursor.Enter(parent)
	if err != nil && !rootfs.Missing(err) {
		return dir, err
	}
	return dir, t.places.note(cursor.Path())
}

// createPerm is the mode that a new file is made with, before the umask.
func createPerm(item delta.Item) uint16 {
	switch {
	case item.HasPerm:
		return item.Perm
	case item.New.Exec:
		return 0o777
	}
	return 0o666
}

// Create starts the staged file for item. The cursor stays in its directory.
func (t *Txn) Create(cursor *rootfs.Cursor, item delta.Item) (rootfs.File, error) {
	dir, err := t.stagingDir(cursor, item.Path)
	if err != nil {
		return rootfs.NoFile, err
	}
	// It shows others no more than the file that it replaces.
	perm := uint16(0o600)
	if item.Old.Kind != manifest.File {
		perm |= createPerm(item)
	} else if parent, name := manifest.Split(item.Path); parent == cursor.Path() && !item.HasPerm {
		if old, err := dir.Lstat(name); err == nil && old.Kind == manifest.File {
			perm |= old.Perm
		}
	}
	file, name := rootfs.NoFile, t.stagedName(item.Path)
	t.strays.Add(1)
	err = t.unlocking(dir, cursor.Path(), func() (err error) {
		if file, err = dir.Create(name, perm); errors.Is(err, fs.ErrExist) && dir.Remove(name) == nil {
			file, err = dir.Create(name, perm)
		}
		return err
	})
	if err != nil {
		return rootfs.NoFile, err
	}
	return file, nil
}

// Finish takes, and closes, a complete file from Create.
func (t *Txn) Finish(cursor *rootfs.Cursor, item delta.Item, file rootfs.File) error {
	if _, err := t.stagingDir(cursor, item.Path); err != nil {
		file.Discard()
		return err
	}
	stat, err := complete(file, item, true)
	if err != nil {
		return err
	}
	// Directories may have been made since the file was.
	for in := cursor.Path(); ; in, _ = manifest.Split(in) {
		dir, err := cursor.Enter(in)
		if err == nil {
			_, err = dir.Lstat(t.stagedName(item.Path))
		}
		if err == nil {
			t.add(step{Item: item, stat: stat, state: staged, stagedIn: uint16(len(in))})
		}
		if err == nil || in == "" {
			return err
		}
	}
}

// complete gives a written file its length and attributes, and closes it.
func complete(file rootfs.File, item delta.Item, sparse bool) (manifest.Stat, error) {
	var err error
	if sparse {
		err = file.Truncate(item.New.Size)
	}
	if err == nil && item.HasMtime {
		// Some disks keep no times or modes, which is no reason to go without the content.
		_ = file.SetMtime(item.Mtime)
	}
	info, statErr := file.Stat()
	if err == nil && statErr == nil && item.HasPerm && info.Perm != item.Perm && file.Chmod(item.Perm) == nil {
		info, statErr = file.Stat()
	}
	// Any later write sets the mtime to its own time, so an old one is proof enough.
	info.Settled = rootfs.Aged(info.Mtime, time.Now())
	return info.Stat, errors.Join(err, statErr, file.Close())
}

// Put stages a small file.
func (t *Txn) Put(cursor *rootfs.Cursor, item delta.Item, content []byte) error {
	defer t.early.wrote(t.Root, item.New.Size)
	if t.Direct && item.Old.Kind == manifest.Absent {
		if done, err := t.putDirect(cursor, item, content); done {
			return err
		}
	}
	file, err := t.Create(cursor, item)
	if err != nil {
		return err
	}
	stat, err := fill(file, item, content)
	if err == nil {
		t.add(step{Item: item, stat: stat, state: staged, stagedIn: uint16(len(cursor.Path()))})
	}
	return err
}

func fill(file rootfs.File, item delta.Item, content []byte) (manifest.Stat, error) {
	if err := delta.WriteSparse(file, content, 0); err != nil {
		file.Discard()
		return manifest.Stat{}, err
	}
	return complete(file, item, len(content) > 0 && content[len(content)-1] == 0)
}

// putDirect writes a file under its final name, unless something is in the way.
func (t *Txn) putDirect(cursor *rootfs.Cursor, item delta.Item, content []byte) (done bool, err error) {
	parent, name := manifest.Split(item.Path)
	file := rootfs.NoFile
	dir, obstacle := t.makeDirs(cursor, parent)
	if obstacle == nil {
		file, obstacle = dir.Create(name, createPerm(item))
	}
	if obstacle != nil {
		return false, nil //nolint:nilerr // Staging deals with it, or reports it.
	}
	t.giveToOwner(dir, name)
	stat, err := fill(file, item, content)
	if err != nil {
		_ = dir.Remove(name)
		return true, err
	}
	t.add(step{Item: item, stat: stat, state: applied})
	return true, nil
}

// Staged yields the wanted hashes that have been taken, each with a path that now holds the content.
func (t *Txn) Staged(wanted map[manifest.Hash]bool) iter.Seq2[manifest.Hash, string] {
	return func(yield func(manifest.Hash, string) bool) {
		for i := range t.steps {
			s := &t.steps[i]
			if s.state == unstaged || !wanted[s.New.Hash] {
				continue
			}
			path := s.Path
			if s.state == staged {
				path = t.stagedPath(s)
			}
			if !yield(s.New.Hash, path) {
				return
			}
		}
	}
}

// Taken returns the paths of the files that have been staged.
func (t *Txn) Taken() map[string]bool {
	taken := map[string]bool{}
	for i := range t.steps {
		taken[t.steps[i].Path] = t.steps[i].state != unstaged
	}
	return taken
}

// Partial opens the most that interrupted transfers staged for path. It moves
// that aside, so that a second interruption loses none of it.
func (t *Txn) Partial(cursor *rootfs.Cursor, path string) (rootfs.File, error) {
	name := t.stagedName(path)
	kept := name + "-kept"
	best, bestSize := rootfs.NoFile, int64(-1)
	for in := path; in != ""; {
		in, _ = manifest.Split(in)
		dir, err := cursor.Enter(in)
		if err != nil {
			continue
		}
		if last, err := dir.Lstat(name); err == nil && t.places.firstAsked(manifest.Join(in, name)) {
			if earlier, err := dir.Lstat(kept); err != nil || earlier.Size < last.Size {
				_ = dir.Replace(name, dir, kept)
			}
		}
		t.places.firstAsked(manifest.Join(in, name))
		if file, info, err := dir.Open(kept); err == nil {
			if info.Size > bestSize {
				file, best, bestSize = best, file, info.Size
			}
			if file != rootfs.NoFile {
				file.Discard()
			}
		}
	}
	if best == rootfs.NoFile {
		return best, fs.ErrNotExist
	}
	return best, nil
}
