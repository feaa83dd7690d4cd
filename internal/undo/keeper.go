package undo

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/durable"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/manifest"
)

// Keeper saves what one operation replaces or removes. It implements tree.Keeper, and must be closed.
type Keeper struct {
	log       *Log
	operation *Operation
	dir       *rootfs.Root
	// linked has, by path, the saved files that are second names of the user's.
	linked map[string]string
	copies []string
}

// Keeper returns the keeper for an operation, whose Writes are set and sorted.
func (l *Log) Keeper(o *Operation) (*Keeper, error) {
	o.Perms = make([]uint16, len(o.Writes))
	if err := durable.MkdirAll(l.dir); err != nil {
		return nil, err
	}
	dir, err := rootfs.Open(l.dir)
	return &Keeper{log: l, operation: o, dir: dir, linked: map[string]string{}}, err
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
	saved := fileName(k.operation.ID, c.Old.Hash)
	if info.Links == 1 {
		if err := dir.Link(name, k.dir.Dir, saved); err == nil {
			k.linked[c.Path] = saved
			return nil
		} else if errors.Is(err, fs.ErrExist) {
			return nil
		}
	}
	file, _, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Discard()
	return k.Save(c.Old.Hash, io.NewSectionReader(file, 0, c.Old.Size))
}

// Save keeps content that is in no local file.
func (k *Keeper) Save(hash manifest.Hash, content io.Reader) error {
	name := fileName(k.operation.ID, hash)
	file, err := k.dir.Create(name, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	k.copies = append(k.copies, name)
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
	if len(k.copies)+len(k.linked) > 0 {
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

// Narrow cuts the operation down to the changes that were made, and stores it again.
func (k *Keeper) Narrow(writes, baseline []manifest.Change) error {
	o := k.operation
	needed := map[string]bool{}
	perms := make([]uint16, len(writes))
	for i, c := range writes {
		at, _ := manifest.Search(o.Writes, c.Path)
		perms[i], needed[fileName(o.ID, c.Old.Hash)] = o.Perms[at], true
	}
	for _, saved := range k.linked {
		if !needed[saved] {
			_ = k.dir.Remove(saved)
		}
	}
	o.Writes, o.Perms, o.Baseline = writes, perms, baseline
	return k.log.Put(o, true)
}

// Source offers the files that an operation saved. It implements delta.Source.
type Source struct {
	Log       *Log
	Operation *Operation
}

// Prepare does nothing.
func (Source) Prepare(map[manifest.Hash]bool) {}

// Read offers the saved content of c's new version.
func (s Source) Read(c manifest.Change, use func(io.Reader)) {
	if file, err := os.Open(s.Log.File(s.Operation, c.New.Hash)); err == nil {
		use(file)
		_ = file.Close()
	}
}
