package undo

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/manifest"
)

// Keeper saves what one operation replaces or removes here, and the operation's record. It implements tree.Keeper, and must be closed.
type Keeper struct {
	*kept.Keeper
	operation *Operation
	record    func() error
}

// Keeper returns the keeper for an operation, whose Writes are set and sorted.
func (l *Log) Keeper(o *Operation) (*Keeper, error) {
	o.Perms = make([]uint16, len(o.Writes))
	files, err := l.Files.Keeper(o.ID, kept.Policy{Durable: true})
	if err != nil {
		return nil, err
	}
	return &Keeper{Keeper: files, operation: o, record: sync.OnceValue(func() error { return l.Put(o, true) })}, nil
}

// Admit also notes the mode that undo is to give back.
func (k *Keeper) Admit(c manifest.Change, info rootfs.Info) string {
	if i, ok := manifest.Search(k.operation.Writes, c.Path); ok {
		k.operation.Perms[i] = info.Perm
	}
	return k.Keeper.Admit(c, info)
}

// Flush also makes the operation's record durable.
func (k *Keeper) Flush() error {
	var group errgroup.Group
	group.Go(k.record)
	group.Go(k.Keeper.Flush)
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
