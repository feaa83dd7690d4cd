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

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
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
	// Changed is called concurrently with the size of each file that is found to have new content. It may be nil.
	Changed func(size int64)
}

// Scan returns the workspace as it is. What is left out, or cannot be read, is
// there as an opaque entry; no directory that is left out is entered.
// If files of the baseline are being removed, it waits until that is over.
func (w *Workspace) Scan(ctx context.Context, o ScanOptions) (*manifest.Node, error) {
	return w.scanWhole(ctx, o.Base, func() (*manifest.Node, error) { return w.scanNow(ctx, o) })
}

func (w *Workspace) scanNow(ctx context.Context, o ScanOptions) (*manifest.Node, error) {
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
// selection, and truly lists their directories and which entries are files. It may be stale elsewhere.
func (w *Workspace) Peek(ctx context.Context, base *manifest.Node, paths []string) (*manifest.Node, error) {
	only := new(pathSet)
	for _, path := range paths {
		only.add(path, false)
	}
	peeked, err := w.newScanner(ctx, ScanOptions{Base: base}, nil, only).run()
	w.peeked.Store(peeked)
	return peeked, err
}

type scanner struct {
	ScanOptions
	ctx      context.Context
	w        *Workspace
	rules    *ignore.Rules // nil selects everything
	only     *pathSet
	patterns *patternMemory
	// dirs is told of the directories that are entered.
	dirs  *watchedDirs
	cache *manifest.Node
	// byInode finds the cached directories that have moved.
	byInode func() map[uint64]*manifest.Node
	// opened has the files that other processes have open.
	opened  func() map[string]bool
	slots   chan struct{}
	changed atomic.Bool
	entries atomic.Int64
	failure atomic.Pointer[error]
}

func (w *Workspace) newScanner(ctx context.Context, o ScanOptions, rules *ignore.Rules, only *pathSet) *scanner {
	// A goroutine keeps its slot while it waits for its subdirectories, so there are more slots than cores.
	s := &scanner{ScanOptions: o, ctx: ctx, w: w, rules: rules, only: only, cache: w.Cached(), slots: make(chan struct{}, 3*min(runtime.GOMAXPROCS(0), 16))}
	s.opened = sync.OnceValue(openFiles)
	s.patterns = w.patternMemory(ctx)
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
	// partial means that the rules leave the directory out, but for what is tracked or included.
	partial bool
	// listed is a time from before its entries were looked at.
	listed time.Time
	// journaled has the names that may be databases with a journal.
	journaled map[string]bool
	// diskCase has the names that travel in another spelling, each with its letter case on the disk.
	diskCase map[string]string
	// respelt means that it, or a directory above it, has such names.
	respelt bool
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
		err = s.directory(root, info, &place{dir: s.w.Root.Dir, cached: s.cache, base: s.Base, only: s.only})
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
func (s *scanner) directory(n *manifest.Node, info rootfs.Info, p *place) error {
	if s.dirs.enter(p.path, info.Inode) {
		p.only = nil
	}
	p.listed = time.Now()
	info.Settle(p.listed)
	n.Entry, n.Stat = manifest.Entry{Kind: manifest.Dir}, info.Stat
	l, err := s.list(info, p)
	if err != nil {
		return err
	}
	n.Children = l.before
	s.dirs.listed(p.path, len(n.Children))
	if s.rules != nil {
		if err := s.readRules(n, p); err != nil || n.Kind == manifest.Opaque {
			return err
		}
	}
	l = s.respell(l, p)
	if len(p.diskCase) > 0 {
		// The next scan must list it again, since it may be for a link that knows other spellings.
		n.Stat.Settled, p.respelt = false, true
	}
	p.journaled = journaled(l.before)
	const batch = 256
	var group sync.WaitGroup
	for from := 0; from < len(l.before); from += batch {
		if to := min(from+batch, len(l.before)); len(l.before) > batch && p.only == nil {
			s.spawn(&group, func() { s.visit(l, from, to, p, &group) })
		} else {
			s.visit(l, from, to, p, &group)
		}
	}
	group.Wait()
	n.Children = l.result()
	s.dirs.scanned(p.path, n.Children)
	s.seal(n, p.cached)
	return nil
}

// readRules gives p the rules of the directory n, which is listed. It makes n opaque if what it holds shows that it is left out.
func (s *scanner) readRules(n *manifest.Node, p *place) error {
	has := func(name string) bool { return n.Child(name) != nil }
	files, err := ruleDir{Dir: p.dir, root: s.w.Root.Path, path: p.path, has: has}.files(s.rules, s.patterns)
	if fault.Is(err, ignore.CodeBadIgnoreFile) {
		s.fail(err)
	}
	if err != nil {
		return err
	}
	if p.path == "" {
		p.rules = s.rules.Root(files)
	} else {
		p.rules = p.rules.Enter(n.Name, files)
	}
	if p.only.namesRuleFile() {
		p.only = nil
	}
	if reason, ok := p.rules.Revised(); ok {
		verdict := s.overruled(reason.Verdict, p.path, true, p.base)
		p.partial = verdict == ignore.Partial
		if !verdict.Carried() {
			*n = opaque(reasonOf(verdict))
		}
	}
	return nil
}

// list returns the names in a directory: the cached ones, if it has not changed.
func (s *scanner) list(info rootfs.Info, p *place) (*listing, error) {
	var l *listing
	if s.w.native && info.Unchanged(p.cached) {
		l = cachedListing(p.cached)
	} else {
		names, others, err := listWhole(p.dir)
		if err != nil {
			return nil, err
		}
		l = newListing(names, p.cached)
		if s.rules == nil {
			l.doubtFiles(others, p.only)
		}
	}
	if s.entries.Add(int64(len(l.before))) > manifest.MaxEntries {
		s.fail(fault.New(fault.Failed, "too_many_files", fmt.Sprintf("the workspace has more than %d entries", manifest.MaxEntries),
			"leave some out with --exclude or a .sowignore"))
	}
	return l, nil
}

// seal gives a directory its hash, which is the cached one if nothing in it differs.
func (s *scanner) seal(n, cached *manifest.Node) {
	same := cached != nil && cached.Kind == manifest.Dir && n.SameChildren(cached)
	if same {
		n.Hash = cached.Hash
	} else {
		n.Seal()
	}
	if !same || cached.Stat != n.Stat {
		s.changed.Store(true)
	}
}

func (s *scanner) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

// visit looks at the entries of the directory at p from one position to another.
func (s *scanner) visit(l *listing, from, to int, p *place, group *sync.WaitGroup) {
	if s.ctx.Err() != nil || s.failure.Load() != nil {
		return
	}
	for i := from; i < to; i++ {
		name, cached := l.at(i)
		only, due := p.only.child(name)
		switch {
		case s.rules != nil && p.journaled[name] && !ignore.IsReserved(name):
			// An event for its journal is one for it.
		case !due && cached != nil:
			continue
		case !due && s.rules == nil:
			l.set(i, opaque(manifest.Ignored))
			continue
		case ignore.IsReserved(name):
			l.set(i, opaque(manifest.Reserved))
			continue
		}
		if p.respelt && !s.w.native {
			// FUSE caches each spelling apart, so a write under one leaves the other stale.
			p.dir.Refresh(name)
		}
		info, err := p.dir.Lstat(name)
		if err != nil {
			l.set(i, s.trouble(name, p, err))
			continue
		}
		verdict := s.decide(name, info.Kind == manifest.Dir, p)
		if verdict == ignore.Selected && p.rules.Encrypts() && mayBeSent(info, cached, p.base.Child(name)) {
			verdict = p.rules.Why(p.forRules(name), false).Verdict
		}
		switch {
		case !verdict.Carried():
			l.set(i, opaque(reasonOf(verdict)))
			if info.Kind == manifest.Dir {
				s.dirs.drop(manifest.Join(p.path, name))
			}
		case info.Kind == manifest.Dir && !manifest.HasRoom(manifest.Join(p.path, name)) || info.Size > manifest.MaxSize:
			l.set(i, opaque(manifest.Unreadable))
		case info.Kind == manifest.Dir:
			below := place{path: manifest.Join(p.path, name), cached: cached, base: p.base.Child(name), rules: p.rules, only: only}
			below.partial, below.respelt = verdict == ignore.Partial, p.respelt
			if cached == nil || cached.Kind != manifest.Dir {
				// Nothing is known below it, so a scan that follows events must see all of it.
				below.cached = nil
				if s.rules != nil {
					below.only = nil
				}
			}
			s.spawn(group, func() { l.set(i, s.subdirectory(name, info, p, below)) })
		case verdict.CommittedOnly():
			l.set(i, s.secret(name, info, p, cached))
		case info.Kind == manifest.File && s.mayBeDatabase(name, info, p, cached):
			s.spawn(group, func() { l.set(i, s.database(name, info, p, cached)) })
		case info.Kind == manifest.File && s.w.native && info.Unchanged(cached) && !cached.Hash.IsZero() && cached.Exec == info.Exec():
			// It stays as it is, like most.
		case info.Size > 1<<20:
			s.spawn(group, func() { l.set(i, s.leaf(name, info, p, cached)) })
		default:
			l.set(i, s.leaf(name, info, p, cached))
		}
	}
}

func opaque(why manifest.Reason) manifest.Node {
	return manifest.Node{Entry: manifest.Entry{Kind: manifest.Opaque, Why: why}}
}

func (s *scanner) decide(name string, isDir bool, p *place) ignore.Verdict {
	if p.rules == nil {
		return ignore.Selected
	}
	verdict := p.rules.Decide(p.forRules(name), isDir)
	if verdict == ignore.Selected {
		return verdict
	}
	return s.overruled(verdict, manifest.Join(p.path, name), isDir, p.base.Child(name))
}

// overruled applies the scan's options to the rules' verdict on a path. base is the baseline's node there, or nil.
func (s *scanner) overruled(verdict ignore.Verdict, path string, isDir bool, base *manifest.Node) ignore.Verdict {
	if verdict == ignore.Selected || s.Rules.Remote && base != nil {
		return ignore.Selected
	}
	if s.Wanted != nil && verdict != ignore.Foreign {
		if wanted := s.Wanted(path, isDir); wanted.Carried() {
			return wanted
		}
	}
	return verdict
}

func reasonOf(verdict ignore.Verdict) manifest.Reason {
	switch verdict {
	case ignore.Excluded, ignore.Foreign:
		return manifest.Excluded
	case ignore.Secret:
		return manifest.Secret
	case ignore.Reserved:
		return manifest.Reserved
	default:
		return manifest.Ignored
	}
}

// subdirectory scans one. A partial one, which the rules leave out, counts only if something in it is carried.
func (s *scanner) subdirectory(name string, info rootfs.Info, parent *place, p place) manifest.Node {
	if p.only == nil && (p.cached == nil || p.cached.Stat.Inode != info.Inode) && len(s.cache.Children) > 0 {
		if moved := s.byInode()[info.Inode]; moved != nil {
			p.cached = moved
		}
	}
	n := manifest.Node{Name: parent.forRules(name)}
	var err error
	if p.dir, err = parent.dir.OpenDir(name); err == nil {
		err = s.directory(&n, info, &p)
		p.dir.Close()
	}
	if err != nil {
		return s.trouble(name, parent, err)
	}
	if p.partial && p.base == nil && !slices.ContainsFunc(n.Children, func(c manifest.Node) bool { return c.Kind != manifest.Opaque }) {
		return opaque(manifest.Ignored)
	}
	return n
}

func (s *scanner) leaf(name string, info rootfs.Info, p *place, cached *manifest.Node) manifest.Node {
	if s.Lazy && info.Kind == manifest.File && (!info.Unchanged(cached) || cached.Hash.IsZero()) {
		info.Settle(p.listed)
		if info.Settled {
			return manifest.Node{Entry: manifest.Entry{Kind: manifest.File, Size: info.Size, Exec: info.Exec() && s.w.KeepsModes()}, Stat: info.Stat}
		}
	}
	return s.hashed(name, info, p, cached)
}

// hashed is leaf, but never lazy.
func (s *scanner) hashed(name string, info rootfs.Info, p *place, cached *manifest.Node) manifest.Node {
	n, err := look(p.dir, name, info, cached)
	if err != nil {
		return s.trouble(name, p, err)
	}
	if s.Changed != nil && n.Hash != cached.Value().Hash {
		s.Changed(n.Size)
	}
	if n.Kind == manifest.File && !s.w.native {
		if exec := p.base.Child(name).Value().Exec; exec != n.Exec && !s.w.KeepsModes() {
			n.Exec = exec
		}
	}
	return n
}

// trouble returns the node for a name that could not be read. Only one that is gone reads as absent.
func (s *scanner) trouble(name string, p *place, err error) manifest.Node {
	switch {
	case rootfs.Exhausted(err):
		s.fail(fmt.Errorf("%s: %w", manifest.Join(p.path, name), err))
	case errors.Is(err, errUnstable):
		return opaque(manifest.Unstable)
	case rootfs.Missing(err):
		if _, err := p.dir.Lstat(name); rootfs.Missing(err) {
			return manifest.Node{}
		}
		return opaque(manifest.Unstable)
	}
	return opaque(manifest.Unreadable)
}
