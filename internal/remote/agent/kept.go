package agent

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

const keptDir = "kept"

// keptStore returns where the workspace's displaced files go. To keep their inodes, that
// must be on its mount: in the state directory if it can, else with git, where `git clean` does not reach.
func (s *server) keptStore() kept.Store {
	if s.sharesMount(s.linkDir()) {
		return kept.Store{Dir: filepath.Join(s.linkDir(), keptDir)}
	}
	name := keptDir + "-" + s.link
	inWorkspace := filepath.Join(s.root, markerDir, name)
	repo, ok := gitcmd.Find(s.root)
	if !ok || !s.sharesMount(repo.GitDir) {
		return kept.Store{Dir: inWorkspace}
	}
	withGit := filepath.Join(repo.GitDir, "sow-"+name)
	// The repository may be newer than the first kept file.
	if _, err := os.Lstat(inWorkspace); err == nil {
		_ = os.Rename(inWorkspace, withGit)
	}
	return kept.Store{Dir: withGit}
}

func (s *server) sharesMount(path string) bool {
	dir, err := rootfs.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	return dir.Mount() == s.workspace.Root.Mount()
}

// withKeeper runs change with the keeper that m asks for, which may be nil. The caller holds the lock.
func (s *server) withKeeper(m protocol.Keeping, change func(tree.Keeper) error) error {
	// On a disk this full they would be evicted at once, and a deletion must be able to make room.
	const leastLimit = 256 << 10
	if m.Operation == 0 || len(m.Unique) == 0 && kept.Limit(s.workspace.Root.Dir) < leastLimit {
		return change(nil)
	}
	origins := map[string]kept.Origin{}
	for _, path := range m.Sent {
		origins[path] = kept.Sent
	}
	for _, path := range m.Unique {
		origins[path] = kept.Unique
	}
	keeper, err := s.keptStore().Keeper(m.Operation, kept.Policy{
		Durable: len(m.Unique) > 0,
		Origin:  func(path string) (kept.Origin, bool) { return origins[path], !slices.Contains(m.Secret, path) },
	})
	if err != nil {
		return err
	}
	defer keeper.Close()
	return change(keeper)
}

// displace runs change, which takes away the old versions of changes outside any sync, with their keeper.
// The host may never have seen those, so it refuses if there is no room to keep them until they are pulled.
func (s *server) displace(ctx context.Context, m protocol.Keeping, changes []manifest.Change, change func(tree.Keeper) error) error {
	if m.Operation == 0 {
		return change(nil)
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	listed, err := s.keptStore().Listed()
	if err != nil {
		return err
	}
	needed := kept.Size(slices.DeleteFunc(slices.Clone(listed), func(v kept.Version) bool { return v.Origin != kept.Unique }))
	for _, c := range changes {
		switch {
		case c.Old.Kind != manifest.File || slices.Contains(m.Secret, c.Path):
		case kept.WasWritten(listed, c.Path, c.Old.Hash):
			m.Sent = append(m.Sent, c.Path)
		default:
			m.Unique, needed = append(m.Unique, c.Path), needed+c.Old.Size
		}
	}
	if len(m.Unique) > 0 && needed > kept.Limit(s.workspace.Root.Dir) {
		if m, err = s.lessSynced(m, changes); err != nil {
			return err
		}
	}
	defer s.tidyKeptAfterChange()
	return s.withKeeper(m, change)
}

// lessSynced takes the baseline's versions for sent, which is too slow to look up before it matters. It refuses if others remain.
func (s *server) lessSynced(m protocol.Keeping, changes []manifest.Change) (protocol.Keeping, error) {
	if err := s.loadBaseline(); err != nil {
		return m, err
	}
	for _, path := range m.Unique {
		if i, ok := manifest.Search(changes, path); !ok || s.baseline.Tree.At(path).Hash != changes[i].Old.Hash {
			return m, fault.New(fault.Refused, link.CodeKeptFull,
				"there is no room to keep "+quote.Name(path)+", whose version exists only there; nothing was changed",
				"bring it home with `sow pull "+quote.Operand(path)+"`, then run the same command again")
		}
	}
	m.Sent, m.Unique = append(m.Sent, m.Unique...), nil
	return m, nil
}

// tidyKept looks for late writes, evicts what is past the bounds, and
// returns the versions that should go to the host. The caller holds the lock.
func (s *server) tidyKept() ([]kept.Version, error) {
	const most = 1000
	if s.workspace == nil {
		return nil, nil
	}
	store, limit, now := s.keptStore(), kept.Limit(s.workspace.Root.Dir), time.Now()
	unique, err := store.Check()
	if err != nil {
		return nil, err
	}
	s.workspace.Meanwhile(store.Evict(limit, now))
	overdue := kept.Overdue(unique, limit, now)
	return overdue[:min(len(overdue), most)], nil
}

// tidyKeptAfterChange is for a change that has been made, which a failure does not undo. The next greeting reports that.
func (s *server) tidyKeptAfterChange() { _, _ = s.tidyKept() }

func (s *server) serveKept(ctx context.Context, m *protocol.Kept) error {
	if s.workspace == nil {
		return stale()
	}
	store := s.keptStore()
	for _, key := range m.Read {
		if err := s.sendKept(store, key); err != nil {
			return err
		}
	}
	var unique []kept.Version
	err := s.locked(ctx, func() (err error) {
		if len(m.Saved) > 0 {
			if err := store.Saved(m.Saved); err != nil {
				return err
			}
		}
		if unique, err = store.Check(); err != nil || !m.Clear {
			return err
		}
		return store.Remove(func(int64, string) bool { return true })
	})
	if err != nil {
		return err
	}
	if m.Clear {
		evictAll(ctx, s.stateDir, 0)
	}
	if !m.List {
		unique = nil
	}
	return s.peer.Put(protocol.KindKept, (*protocol.KeptVersions)(&unique))
}

func (s *server) sendKept(store kept.Store, key kept.Key) error {
	file, err := store.Open(key)
	if rootfs.Missing(err) {
		return s.peer.Put(protocol.KindKept, &protocol.KeptFile{})
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err == nil {
		err = s.peer.Put(protocol.KindKept, &protocol.KeptFile{Found: true, Size: info.Size()})
	}
	if err != nil {
		return err
	}
	sent, err := s.peer.PutContent(io.LimitReader(file, info.Size()))
	if err != nil {
		return err
	}
	return s.peer.Put(protocol.KindKept, &sent)
}

// evictAll holds what each link keeps in the state directory to limit and to the retention, also for links that are no longer used.
func evictAll(ctx context.Context, stateDir string, limit int64) {
	stores, _ := filepath.Glob(filepath.Join(linksDir(stateDir), "*", keptDir))
	for _, dir := range stores {
		// A link that is busy sees to its own.
		ctx, cancel := context.WithCancel(ctx)
		if unlock, err := durable.Lock(ctx, filepath.Join(filepath.Dir(dir), "lock"), cancel); err == nil {
			store := kept.Store{Dir: dir}
			_, _ = store.Check()
			free := store.Evict(limit, time.Now())
			unlock()
			free()
		}
		cancel()
	}
}
