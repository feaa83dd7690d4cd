// Package session is an open link: it takes the workspace's lock, dials the
// remote, recovers from whatever the last run left, and guards against a remote
// that is not the one that the baseline describes. Push and pull are built on it.
package session

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
)

// Host is a local workspace, which the sessions of its links share.
type Host struct {
	registry.Workspace
	StateDir string
	Tree     *tree.Workspace
	Store    *store.Store
	git      gitsync.StateReader

	// scanning lets one link scan at a time, since they share the hash cache.
	scanning sync.Mutex

	mu sync.Mutex
	// sessions counts those that are open, and holders the operations that share the lock.
	sessions, holders int
	unlock            func()
}

// OpenHost opens a workspace. It is closed with the last of its sessions.
func OpenHost(stateDir string, w registry.Workspace) (*Host, error) {
	t, err := tree.Open(w.Root, w.Dir)
	if err != nil {
		return nil, err
	}
	return &Host{Workspace: w, StateDir: stateDir, Tree: t, Store: store.Open(w.StoreDir()), git: gitsync.StateReader{Root: w.Root}}, nil
}

// lock takes the workspace's lock. Shared holders, which only read the tree, take it together.
func (h *Host) lock(ctx context.Context, shared bool, waiting func()) (func(), error) {
	if !shared {
		return durable.Lock(ctx, h.LockPath(), waiting)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holders == 0 {
		var err error
		if h.unlock, err = durable.Lock(ctx, h.LockPath(), waiting); err != nil {
			return nil, err
		}
	}
	h.holders++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.holders--; h.holders == 0 {
			h.unlock()
		}
	}, nil
}

func (h *Host) cacheDir() string { return filepath.Join(h.StateDir, "cache") }

// Close releases the workspace.
func (h *Host) Close() {
	h.Store.Close()
	h.Tree.Close()
}

// Session is one link, open. It serves one operation at a time, and keeps its connection between them.
type Session struct {
	*Host
	Link   *registry.Link
	Target transport.Target
	// Config is sow.toml, and Baseline the link's, both as of the current operation.
	Config   config.Config
	Baseline *journal.Journal
	Undo     *undo.Log
	// Progress is told how an operation goes. It may be nil, and is called from one goroutine at a time.
	Progress func(link.Progress)
	// Watching means that events report the changes on both sides, so that an operation
	// looks only where they point, and does not greet the remote again. See [Session.StartWatching].
	Watching bool
	// Round, if set, is shared with the workspace's other sessions in this process, whose pushes run beside this one's.
	Round *Round

	// changed is what is to be added to the link's settings.
	changed link.Settings
	intents *registry.Intents
	open    []registry.Intent
	remote  *remote
	// current is remote, for the goroutine that cuts it off.
	current atomic.Pointer[remote]
	// moved counts the bytes of connections that have ended.
	moved traffic
	watch watch
	// tidied is when the store and the undo data were last checked.
	tidied time.Time
	// clashes has, by path, the merges that failed during a watch.
	clashes map[string]manifest.Step

	progressMu sync.Mutex
}

// New returns a session for l, whose settings take on changed.
func (h *Host) New(l *registry.Link, changed link.Settings) (*Session, error) {
	target, err := transport.ParseTarget(l.Target)
	if err != nil {
		return nil, err
	}
	l.Settings.Add(changed)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions++
	return &Session{Host: h, Link: l, Target: target, Undo: undo.Open(l.Dir), changed: changed}, nil
}

// Close ends the session.
func (s *Session) Close() {
	s.Disconnect()
	s.mu.Lock()
	s.sessions--
	last := s.sessions == 0
	s.mu.Unlock()
	if last {
		s.Host.Close()
	}
}

// Operation says how to run one operation.
type Operation struct {
	// Connect starts dialling at once, so that it overlaps with local work.
	Connect bool
	// ReadsOnly means that the local tree is not changed.
	ReadsOnly bool
	// ScansRemote has a new connection start on the remote's scan before it is asked.
	ScansRemote bool
}

// Do runs one operation under the workspace's lock, with the link's state up to
// date, and returns its result with the connection's traffic added.
func (s *Session) Do(ctx context.Context, o Operation, run func(*report.Draft) error) (*link.Result, error) {
	start, before := time.Now(), s.traffic()
	result := &report.Draft{Result: link.Result{Link: s.Link.Name, Target: link.Path(s.Link.Target), Changes: []link.Change{}, Problems: []link.Problem{}, Notes: []link.Note{}}}
	err := s.do(ctx, o, func() error { return run(result) })
	if err != nil {
		// The conversation may have stopped anywhere. A refusal comes between exchanges, and a watch listens on for what lifts it.
		if !s.Watching || fault.From(err).Class != fault.Refused {
			s.abort(err)
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}
	after := s.traffic()
	result.Sent, result.Received, result.Seconds = after.sent-before.sent, after.received-before.received, time.Since(start).Seconds()
	return &result.Result, fault.Typed(err)
}

func (s *Session) do(ctx context.Context, o Operation, run func() error) (err error) {
	noteChanges := s.noteChanges()
	if s.Config, err = config.Load(s.Root, s.Link.Settings.Config); err != nil {
		return err
	}
	if o.Connect {
		s.dial(o.ScansRemote && !s.Watching)
	}
	defer s.Interruptible(ctx)()
	unlock, err := s.lock(ctx, s.Round != nil && o.ReadsOnly, func() { s.Report(link.Progress{Phase: "waiting"}) })
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.refresh(ctx); err != nil {
		return err
	}
	noteChanges()
	defer s.tidy()
	return run()
}

// CodeLinkChanged is the fault for a link that was forgotten, or made anew, while it was open.
const CodeLinkChanged = "link_changed"

// refresh reads what other commands may have changed, and settles what a killed one left on the host.
func (s *Session) refresh(ctx context.Context) (err error) {
	current, err := s.Load(s.Link.Name)
	switch {
	case err == nil && current.ID == s.Link.ID:
		current.Settings.Add(s.changed)
		*s.Link = *current
	case err == nil || s.Link.Stored():
		return errors.Join(fault.Transient(CodeLinkChanged, "another command changed or forgot the link "+s.Link.Name, "run the same command again"), err)
	}
	s.watch.greeted = false
	if s.remote != nil && (!s.Watching || s.Baseline == nil || s.watch.unheeded || len(s.News()) > 0) {
		s.remote.welcome = nil
	}
	if s.Baseline == nil {
		s.Baseline, err = journal.Open(s.Link.Dir, s.Tree.Known)
	} else {
		err = s.Baseline.Refresh()
	}
	if err != nil {
		s.Baseline = nil
		return err
	}
	if s.intents, s.open, err = s.Link.Intents(s.Baseline.Position()); err != nil {
		return err
	}
	return s.settleLocal(ctx)
}

// tidy keeps the store and the undo data within their bounds.
func (s *Session) tidy() {
	// Opening the store again reads all its index, which is too much for each batch of a watch.
	if s.Watching && time.Since(s.tidied) < time.Minute {
		s.Store.Refresh()
		return
	}
	s.tidied = time.Now()
	if s.Store.Close() && s.Store.Size() > store.Limit {
		if pinned, err := Pinned(s.Workspace); err == nil {
			s.Store.Trim(store.Limit, pinned)
		}
	}
	_ = s.Undo.Expire()
}

// Pinned returns the test for content that a baseline of the workspace has, and merges may therefore need.
func Pinned(w registry.Workspace) (func(manifest.Hash) bool, error) {
	pinned := map[manifest.Hash]bool{}
	for _, name := range w.Names() {
		baseline, err := journal.Open(w.LinkDir(name), nil)
		if err != nil {
			return nil, err
		}
		for _, n := range baseline.Tree.Where(func(n *manifest.Node) bool { return n.Kind == manifest.File }) {
			pinned[n.Hash] = true
		}
		// An undo brings these back into the baseline.
		bases, err := undo.Open(w.LinkDir(name)).Bases()
		if err != nil {
			return nil, err
		}
		for _, hash := range bases {
			pinned[hash] = true
		}
	}
	return func(hash manifest.Hash) bool { return pinned[hash] }, nil
}

// Report passes progress on.
func (s *Session) Report(p link.Progress) {
	if s.Progress != nil {
		s.progressMu.Lock()
		defer s.progressMu.Unlock()
		s.Progress(p)
	}
}

// Meter returns the function that a transfer of changes counts its steps with.
func (s *Session) Meter(phase string, changes []manifest.Change) func(files int, bytes int64) {
	if s.Progress == nil {
		return nil
	}
	p := link.Progress{Phase: phase}
	for _, c := range changes {
		if c.New.IsLeaf() {
			p.TotalFiles, p.TotalBytes = p.TotalFiles+1, p.TotalBytes+c.New.Size
		}
	}
	s.Report(p)
	return func(files int, bytes int64) {
		s.progressMu.Lock()
		defer s.progressMu.Unlock()
		p.Files, p.Bytes = min(p.Files+files, p.TotalFiles), min(p.Bytes+bytes, p.TotalBytes)
		s.Progress(p)
	}
}

// Log records an operation that has no undo data. The log is for people, so failing to write it fails nothing.
func (s *Session) Log(kind string, counts link.Counts) {
	if operation, err := s.Undo.Start(kind); err == nil {
		operation.Counts = counts
		_ = s.Undo.Put(operation, false)
	}
}
