package kept

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// Policy says how an operation's versions are kept.
type Policy struct {
	// Durable has the files wait for the disk. That is needless for versions that the other side had.
	Durable bool
	// Origin gives a path's origin, or false if its versions are never kept. If nil, all are [OnHost].
	Origin func(path string) (Origin, bool)
}

// Keeper takes what one operation displaces. It implements tree.Keeper, and must be closed.
type Keeper struct {
	store     Store
	operation int64
	policy    Policy
	dir       *rootfs.Root

	mu sync.Mutex
	// admitted and copies are what the next flush has to write.
	admitted index
	copies   []string
	filled   bool
}

// Keeper returns the keeper for an operation.
func (s Store) Keeper(operation int64, policy Policy) (*Keeper, error) {
	if err := durable.MkdirAll(s.Dir); err != nil {
		return nil, err
	}
	dir, err := rootfs.Open(s.Dir)
	if err != nil {
		return nil, err
	}
	return &Keeper{store: s, operation: operation, policy: policy, dir: dir}, nil
}

// Close releases the keeper.
func (k *Keeper) Close() { k.dir.Close() }

// Dir returns the directory of the kept files.
func (k *Keeper) Dir() rootfs.Dir { return k.dir.Dir }

// Admit lists the old version of c, and returns its name in the directory, or "" if it is not to be kept.
func (k *Keeper) Admit(c manifest.Change, info rootfs.Info) string {
	if !c.Reverse().NeedsContent() {
		return ""
	}
	v := Version{
		Key:     Key{Operation: k.operation, Path: c.Path, Hash: c.Old.Hash},
		Content: c.Old.Hash, Size: info.Size, Mtime: info.Mtime, Exec: c.Old.Exec, Open: true,
		successor: c.New.Hash, doubtful: !info.Settled, since: time.Now().UnixNano(),
	}
	if k.policy.Origin != nil {
		var wanted bool
		if v.Origin, wanted = k.policy.Origin(c.Path); !wanted {
			return ""
		}
	}
	name := v.name()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.admitted.versions = append(k.admitted.versions, v)
	k.admitted.bytes += diskUse(v.Size)
	k.filled = true
	return name
}

// Copy keeps content under a name from Admit, as a file that was last written at mtime.
func (k *Keeper) Copy(name string, content io.Reader, mtime int64) error {
	file, err := k.dir.Create(name, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), content)
	// Without it the copy is only read once more.
	_ = file.SetMtime(mtime)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = k.dir.Remove(name)
		return err
	}
	k.copied(name)
	return nil
}

// Save keeps content that never stood in this workspace, as the new version of c.
func (k *Keeper) Save(c manifest.Change, content io.Reader) error {
	return k.Copy(Key{Operation: k.operation, Path: c.Path, Hash: c.New.Hash}.name(), content, time.Now().UnixNano())
}

// Receive keeps, as a version of path, the file that fill writes and describes. If that is absent, it keeps nothing.
func (k *Keeper) Receive(path string, fill func(io.Writer) (manifest.Entry, error)) (manifest.Entry, error) {
	// The name is of the operation's, so that what a kill leaves expires with it.
	arriving := Key{Operation: k.operation}.name()
	_ = k.dir.Remove(arriving)
	file, err := k.dir.Create(arriving, 0o600)
	if err != nil {
		return manifest.Entry{}, err
	}
	entry, err := fill(io.NewOffsetWriter(file, 0))
	if err = errors.Join(err, file.Close()); err != nil || entry.Kind != manifest.File {
		_ = k.dir.Remove(arriving)
		return entry, err
	}
	name := Key{Operation: k.operation, Path: path, Hash: entry.Hash}.name()
	k.copied(name)
	return entry, k.dir.Replace(arriving, k.dir.Dir, name)
}

func (k *Keeper) copied(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.copies = append(k.copies, name)
}

// Flush writes the list of what was admitted, and makes the copies durable.
func (k *Keeper) Flush() error {
	const fewCopies = 8
	k.mu.Lock()
	admitted, copies := k.admitted, k.copies
	k.admitted, k.copies = index{}, nil
	k.mu.Unlock()
	var group errgroup.Group
	if len(admitted.versions) > 0 {
		group.Go(func() error { return k.list(admitted) })
	}
	switch {
	case !k.policy.Durable || len(copies) == 0:
	case len(copies) > fewCopies:
		group.Go(func() error { return k.dir.SyncPaths(slices.Values(copies)) })
	default:
		group.Go(k.dir.Sync)
		for _, name := range copies {
			group.Go(func() error { return k.syncFile(name) })
		}
	}
	return group.Wait()
}

// list waits for the disk only for a version that the index protects from eviction.
func (k *Keeper) list(admitted index) error {
	log := k.store.log()
	if _, err := log.Read(); err != nil {
		return err
	}
	unique := slices.ContainsFunc(admitted.versions, func(v Version) bool { return v.Origin == Unique })
	return log.Append(codec.Append(nil, &admitted), unique)
}

func (k *Keeper) syncFile(name string) error {
	file, _, err := k.dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Discard()
	return file.Sync()
}

// Sync makes the names of the files that were moved in durable.
func (k *Keeper) Sync() error {
	if !k.policy.Durable || !k.filled {
		return nil
	}
	return k.dir.Sync()
}
