package tree

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/ignore"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/manifest"
)

// ScanOptions say what a scan selects.
type ScanOptions struct {
	Rules ignore.Options
	// Base is the link's baseline. With Rules.Remote, no rule hides a path in it.
	Base *manifest.Node
	// Wanted gives a second verdict, which counts if it is Selected or Partial,
	// on a path that the rules leave out. It may be nil.
	Wanted func(path string, isDir bool) ignore.Verdict
	// Lazy leaves settled files unhashed, for a sender that will read them anyway.
	Lazy bool
	// FollowEvents looks only at what was touched since the last scan, if the workspace is watched.
	FollowEvents bool
}

// Scan returns the workspace as it is. What is left out, or cannot be read, is
// there as an opaque entry; no directory that is left out is entered.
func (w *Workspace) Scan(ctx context.Context, o ScanOptions) (*manifest.Node, error) {
	if x := w.watcher; x != nil && o.FollowEvents {
		return x.scan(ctx, o)
	} else if x != nil {
		x.rules = ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rules, err := ignore.Open(ctx, w.Root.Path, o.Rules)
	if err != nil {
		return nil, err
	}
	return w.newScanner(ctx, o, rules, nil).scan()
}

// Peek returns a tree that is accurate at the given paths, whatever the
// selection, and lists their directories truly. It may be stale elsewhere.
func (w *Workspace) Peek(ctx context.Context, base *manifest.Node, paths []string) (*manifest.Node, error) {
	only := new(pathSet)
	for _, path := range paths {
		only.add(path, false)
	}
	return w.newScanner(ctx, ScanOptions{Base: base}, nil, only).run()
}

type scanner struct {
	ScanOptions
	ctx   context.Context
	w     *Workspace
	rules *ignore.Rules // nil selects everything
	only  *pathSet
	// dirs is told of the directories that are entered.
	dirs  *watchedDirs
	cache *manifest.Node
	// byInode finds the cached directories that have moved.
	byInode func() map[uint64]*manifest.Node
	slots   chan struct{}
	spare   spareNodes
	changed atomic.Bool
	entries atomic.Int64
	failure atomic.Pointer[error]
}

func (w *Workspace) newScanner(ctx context.Context, o ScanOptions, rules *ignore.Rules, only *pathSet) *scanner {
	// A goroutine keeps its slot while it waits for its subdirectories, so there are more slots than cores.
	s := &scanner{ScanOptions: o, ctx: ctx, w: w, rules: rules, only: only, cache: w.Cached(), slots: make(chan struct{}, 3*min(runtime.GOMAXPROCS(0), 16))}
	s.byInode = sync.OnceValue(func() map[uint64]*manifest.Node {
		dirs := map[uint64]*manifest.Node{}
		only.directories(s.cache, dirs)
		return dirs
	})
	return s
}

// place is a directory, and what the scan knows on entering it.
type place struct {
	dir          rootfs.Dir
	path         string
	cached, base *manifest.Node
	rules        *ignore.Dir // the parent's, until the directory's own are read
	only         *pathSet
}

// scan runs a scanner that has rules, and makes its tree the hash cache.
func (s *scanner) scan() (*manifest.Node, error) {
	root, err := s.run()
	if err == nil {
		err = s.rules.Err()
	}
	if err != nil {
		return nil, err
	}
	s.w.remember(root, s.changed.Load())
	return root, nil
}

func (s *scanner) run() (*manifest.Node, error) {
	root := &manifest.Node{}
	info, err := s.w.Root.Stat()
	if err == nil {
		err = s.directory(root, info, place{dir: s.w.Root.Dir, cached: s.cache, base: s.Base, only: s.only})
	}
	if failure := s.failure.Load(); failure != nil {
		return nil, *failure
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.w.Root.Path, err)
	}
	return root, s.ctx.Err()
}

// spawn runs work in a goroutine of its own if a slot is free, and otherwise at once.
func (s *scanner) spawn(group *sync.WaitGroup, work func()) {
	select {
	case s.slots <- struct{}{}:
		group.Go(func() {
			work()
			<-s.slots
		})
	default:
		work()
	}
}

// directory fills n with the directory at p, which was described as info a moment ago.
func (s *scanner) directory(n *manifest.Node, info rootfs.Info, p place) error {
	if s.dirs.enter(p.path, info.Inode) {
		p.only = nil
	}
	info.Settle(time.Now())
	n.Entry, n.Stat = manifest.Entry{Kind: manifest.Dir}, info.Stat
	if err := s.list(n, info, p); err != nil {
		return err
	}
	listed := n.Children
	s.dirs.listed(p.path, len(n.Children))
	if s.rules != nil {
		var files ignore.Files
		if s.rules.ReadsFiles() {
			var err error
			if files, err = ruleFiles(p.dir, func(name string) bool { return n.Child(name) != nil }); err != nil {
				return err
			}
		}
		if p.path == "" {
			p.rules = s.rules.Root(files)
		} else {
			p.rules = p.rules.Enter(n.Name, files)
		}
		if p.only != nil && (p.only.below[gitIgnore] != nil || p.only.below[sowIgnore] != nil || p.only.below[gitDir] != nil) {
			p.only = nil
		}
	}
	const batch = 256
	var group sync.WaitGroup
	for children := range slices.Chunk(n.Children, batch) {
		if len(n.Children) > batch && p.only == nil {
			s.spawn(&group, func() { s.visit(children, &p, &group) })
		} else {
			s.visit(children, &p, &group)
		}
	}
	group.Wait()
	if s.seal(n, p.cached) {
		s.spare.put(listed)
	}
	return nil
}

// list gives n its children's names: the cached ones, if the directory has not changed.
func (s *scanner) list(n *manifest.Node, info rootfs.Info, p place) error {
	if s.w.native && info.Unchanged(p.cached) {
		n.Children = s.spare.get(len(p.cached.Children))
		for i := range n.Children {
			n.Children[i].Name = p.cached.Children[i].Name
		}
	} else {
		names, err := p.dir.List()
		if err != nil {
			return err
		}
		n.Children = make([]manifest.Node, len(names))
		for i, name := range names {
			n.Children[i].Name = name
		}
	}
	if s.entries.Add(int64(len(n.Children))) > manifest.MaxEntries {
		s.fail(fault.New(fault.Failed, "too_many_files", fmt.Sprintf("the workspace has more than %d entries", manifest.MaxEntries),
			"leave some out with --exclude or a .sowignore"))
	}
	return nil
}

// seal drops the children that vanished. If nothing differs, it shares the cached ones, and reports that.
func (s *scanner) seal(n, cached *manifest.Node) (shared bool) {
	n.Children = slices.DeleteFunc(n.Children, func(child manifest.Node) bool { return child.Kind == manifest.Absent })
	if cached == nil || cached.Stat != n.Stat {
		s.changed.Store(true)
	}
	if cached != nil && cached.Kind == manifest.Dir && len(cached.Children) == len(n.Children) {
		same := true
		for i := 0; i < len(n.Children) && same; i++ {
			a, b := &n.Children[i], &cached.Children[i]
			same = a.Name == b.Name && a.Entry == b.Entry && a.Stat == b.Stat &&
				len(a.Children) == len(b.Children) && (len(a.Children) == 0 || &a.Children[0] == &b.Children[0])
		}
		if same {
			n.Children, n.Hash = cached.Children, cached.Hash
			return true
		}
	}
	s.changed.Store(true)
	n.Seal()
	return false
}

func (s *scanner) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

// visit fills in children of the directory at p, whose names are set.
func (s *scanner) visit(children []manifest.Node, p *place, group *sync.WaitGroup) {
	if s.ctx.Err() != nil || s.failure.Load() != nil {
		return
	}
	now := time.Now()
	for i := range children {
		n := &children[i]
		cached := p.cached.Child(n.Name)
		only, due := p.only.child(n.Name)
		switch {
		case !due && cached != nil:
			*n = *cached
			continue
		case !due && s.rules == nil:
			n.Kind = manifest.Opaque
			continue
		case ignore.IsReserved(n.Name):
			n.Kind, n.Why = manifest.Opaque, manifest.Reserved
			continue
		}
		info, err := p.dir.Lstat(n.Name)
		if err != nil {
			s.trouble(n, p, err)
			continue
		}
		verdict := s.decide(n.Name, info.Kind == manifest.Dir, p)
		switch {
		case verdict != ignore.Selected && verdict != ignore.Partial:
			if n.Kind, n.Why = manifest.Opaque, reasonOf(verdict); info.Kind == manifest.Dir {
				s.dirs.drop(manifest.Join(p.path, n.Name))
			}
		case info.Kind == manifest.Dir && !manifest.HasRoom(manifest.Join(p.path, n.Name)) || info.Size > manifest.MaxSize:
			n.Kind, n.Why = manifest.Opaque, manifest.Unreadable
		case info.Kind == manifest.Dir:
			if cached == nil || cached.Kind != manifest.Dir {
				// Nothing is known below it, so a scan that follows events must see all of it.
				cached = nil
				if s.rules != nil {
					only = nil
				}
			}
			below := place{path: manifest.Join(p.path, n.Name), cached: cached, base: p.base.Child(n.Name), rules: p.rules, only: only}
			s.spawn(group, func() { s.subdirectory(n, info, p, below, verdict == ignore.Partial) })
		case info.Size > 1<<20 && !info.Unchanged(cached):
			s.spawn(group, func() { s.leaf(n, info, p, cached, now) })
		default:
			s.leaf(n, info, p, cached, now)
		}
	}
}

func (s *scanner) decide(name string, isDir bool, p *place) ignore.Verdict {
	if p.rules == nil {
		return ignore.Selected
	}
	verdict := p.rules.Decide(name, isDir)
	if verdict == ignore.Selected || s.Rules.Remote && p.base.Child(name) != nil {
		return ignore.Selected
	}
	if s.Wanted != nil {
		if wanted := s.Wanted(manifest.Join(p.path, name), isDir); wanted == ignore.Selected || wanted == ignore.Partial {
			return wanted
		}
	}
	return verdict
}

func reasonOf(verdict ignore.Verdict) manifest.Reason {
	switch verdict {
	case ignore.Excluded:
		return manifest.Excluded
	case ignore.Secret:
		return manifest.Secret
	case ignore.Reserved:
		return manifest.Reserved
	default:
		return manifest.Ignored
	}
}

// subdirectory scans n. A partial one, which the rules leave out, counts only if something in it is carried.
func (s *scanner) subdirectory(n *manifest.Node, info rootfs.Info, parent *place, p place, partial bool) {
	if p.only == nil && (p.cached == nil || p.cached.Stat.Inode != info.Inode) && len(s.cache.Children) > 0 {
		if moved := s.byInode()[info.Inode]; moved != nil {
			p.cached = moved
		}
	}
	var err error
	if p.dir, err = parent.dir.OpenDir(n.Name); err == nil {
		err = s.directory(n, info, p)
		p.dir.Close()
	}
	if err != nil {
		s.trouble(n, parent, err)
	} else if partial && p.base == nil && !slices.ContainsFunc(n.Children, func(c manifest.Node) bool { return c.Kind != manifest.Opaque }) {
		*n = manifest.Node{Name: n.Name, Entry: manifest.Entry{Kind: manifest.Opaque}}
	}
}

func (s *scanner) leaf(n *manifest.Node, info rootfs.Info, p *place, cached *manifest.Node, now time.Time) {
	if s.Lazy && info.Kind == manifest.File && (!info.Unchanged(cached) || cached.Hash.IsZero()) {
		if info.Settle(now); info.Settled {
			n.Entry, n.Stat = manifest.Entry{Kind: manifest.File, Size: info.Size, Exec: info.Exec() && s.w.KeepsModes()}, info.Stat
			return
		}
	}
	seen, err := look(p.dir, n.Name, info, cached)
	if err != nil {
		s.trouble(n, p, err)
		return
	}
	if *n = seen; n.Kind == manifest.File && !s.w.native {
		if exec := p.base.Child(n.Name).Value().Exec; exec != n.Exec && !s.w.KeepsModes() {
			n.Exec = exec
		}
	}
}

// trouble records that n could not be read. Only a name that is gone reads as absent.
func (s *scanner) trouble(n *manifest.Node, p *place, err error) {
	entry := manifest.Entry{Kind: manifest.Opaque, Why: manifest.Unreadable}
	switch {
	case rootfs.Exhausted(err):
		s.fail(fmt.Errorf("%s: %w", manifest.Join(p.path, n.Name), err))
	case errors.Is(err, errUnstable):
		entry.Why = manifest.Unstable
	case rootfs.Missing(err):
		if _, err := p.dir.Lstat(n.Name); rootfs.Missing(err) {
			entry = manifest.Entry{}
		} else {
			entry.Why = manifest.Unstable
		}
	}
	*n = manifest.Node{Name: n.Name, Entry: entry}
}
