package undo

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// Keeper saves what one operation replaces or removes. It implements tree.Keeper, and must be closed.
type Keeper struct {
	log       *Log
	operation *Operation
	dir       *rootfs.Root
	// linked means that some saved files are second names of the user's, and copies are the others.
	linked atomic.Bool
	mu     sync.Mutex
	copies []string
}

// Keeper returns the keeper for an operation, whose Writes are set and sorted.
func (l *Log) Keeper(o *Operation) (*Keeper, error) {
	o.Perms = make([]uint16, len(o.Writes))
	if err := durable.MkdirAll(l.dir); err != nil {
		return nil, err
	}
	dir, err := rootfs.Open(l.dir)
	return &Keeper{log: l, operation: o, dir: dir}, err
}

// Close releases the keeper.
func (k *Keeper) Close() { k.dir.Close() }

// Keep saves the old version of a path: by a hard link, which costs nothing and
// even catches a last write, or by a copy where the file has other names or another disk.
func (k *Keeper) Keep(dir rootfs.Dir, name string, c manifest.Change, info rootfs.Info) error {
	if i, ok := manifest.Search(k.operation.Writes, c.Path); ok {
		k.operation.Perms[i] = info.Perm
	}
	if !c.Reverse().NeedsContent() {
		return nil
	}
	if info.Links == 1 && dir.Link(name, k.dir.Dir, fileName(k.operation.ID, c.Reverse())) == nil {
		k.linked.Store(true)
		return nil
	}
	file, _, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Discard()
	return k.Save(c.Reverse(), io.NewSectionReader(file, 0, c.Old.Size))
}

// Save keeps the content of version.New.
func (k *Keeper) Save(version manifest.Change, content io.Reader) error {
	name := fileName(k.operation.ID, version)
	file, err := k.dir.Create(name, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	k.mu.Lock()
	k.copies = append(k.copies, name)
	k.mu.Unlock()
	_, err = io.Copy(io.NewOffsetWriter(file, 0), content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = k.dir.Remove(name)
	}
	return err
}

// Flush makes the operation's record and its files durable.
func (k *Keeper) Flush() error {
	const fewCopies = 8
	var group errgroup.Group
	group.Go(func() error { return k.log.Put(k.operation, true) })
	if len(k.copies) > fewCopies {
		group.Go(k.dir.SyncAll)
		return group.Wait()
	}
	if k.linked.Load() || len(k.copies) > 0 {
		group.Go(k.dir.Sync)
	}
	for _, name := range k.copies {
		group.Go(func() error {
			file, _, err := k.dir.Open(name)
			if err != nil {
				return err
			}
			defer file.Discard()
			return file.Sync()
		})
	}
	return group.Wait()
}

// Source offers the files that an operation saved. It implements delta.Source.
type Source struct {
	Log       *Log
	Operation *Operation
}

// Prepare does nothing.
func (Source) Prepare(map[manifest.Hash]bool) {}

// Offer gives the saved content of each change's new version.
func (s Source) Offer(changes []manifest.Change, use func(int, io.Reader)) {
	for i, c := range changes {
		if file, err := os.Open(s.Log.File(s.Operation, c)); err == nil {
			use(i, file)
			_ = file.Close()
		}
	}
}
