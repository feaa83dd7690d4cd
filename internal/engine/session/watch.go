package session

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// watch is what a session keeps between the operations of a watch.
type watch struct {
	poll bool
	// scan is what the agent was last asked to watch for.
	scan protocol.Scan
	// request is the last Watch sent, which stands until anything else is. news is its answer, until a pull uses that.
	request watchRequest
	news    *protocol.News
	health  tree.Health
	// incoming has the remote's changes as last seen.
	incoming []manifest.Change
	// git is the local state as of the last scan.
	git gitsync.State
	// greeted means that the current operation may have acted on a welcome.
	greeted bool
	// unheeded means that the remote has told something that no pull has acted on.
	unheeded bool
	// disturbed means that another command, or the user, changed the link.
	disturbed bool
}

type watchRequest struct {
	peer   *protocol.Peer
	serial uint64
}

func (r watchRequest) stands(peer *protocol.Peer) bool {
	return r.peer == peer && r.serial == peer.Messages()
}

// StartWatching has the session's operations look only where events point, on both sides. With poll it uses no events.
func (s *Session) StartWatching(poll bool) *tree.Watcher {
	s.Watching, s.watch.poll = true, poll
	return s.Tree.Watch(poll)
}

// WarmUp does now what the first batch would have to wait for, and saves the hash cache for other commands.
func (s *Session) WarmUp() {
	s.Store.Has(manifest.Hash{})
	s.Tree.Symlinks()
	s.Tree.Save()
}

// Connected reports whether a connection has been made, which may have broken since.
func (s *Session) Connected() bool {
	return s.remote != nil && closed(s.remote.ready) && s.remote.err == nil
}

// Reach connects and greets without the workspace's lock, so that a remote that is away holds up no other command.
func (s *Session) Reach(ctx context.Context) error {
	if s.Connected() && !closed(s.Peer().Done()) {
		return nil
	}
	s.dial(false)
	defer s.Interruptible(ctx)()
	_, err := s.Greet(ctx)
	if err != nil {
		s.abort(err)
	}
	return fault.Typed(err)
}

// Glance catches up with other commands and the settings, and reports whether any has changed the link since the last call.
func (s *Session) Glance(ctx context.Context) (disturbed bool, err error) {
	_, err = s.Do(ctx, Operation{ReadsOnly: true}, func(*report.Draft) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		selection, err := s.Selection(ctx)
		if err != nil {
			return err
		}
		if inherited := selection.Inherited(); !slices.Equal(inherited, s.watch.scan.Rules.Inherited) {
			s.watch.scan.Rules.Inherited, s.watch.disturbed = inherited, true
		}
		disturbed, s.watch.disturbed = s.watch.disturbed, false
		return selection.Err()
	})
	return disturbed, err
}

// Disturbed reports what the next [Session.Glance] would, as far as operations have noticed since the last.
func (s *Session) Disturbed() bool { return s.watch.disturbed }

// noteChanges returns the function that tells the watch whether the link has changed since this call.
func (s *Session) noteChanges() func() {
	if !s.Watching || s.Baseline == nil {
		return func() {}
	}
	config, settings, position := s.Config, s.Link.Settings, s.Baseline.Position()
	return func() {
		if s.Baseline.Position() != position || !reflect.DeepEqual(config, s.Config) || !reflect.DeepEqual(settings, s.Link.Settings) {
			s.watch.disturbed = true
		}
	}
}

// ScannedGit returns where git stood at the last scan of a watch.
func (s *Session) ScannedGit() gitsync.State { return s.watch.git }

// followIndex has the next scan look at everything if what git tracks may have changed, since that is selected although ignored.
func (s *Session) followIndex(ctx context.Context) {
	now := s.git.Read(ctx)
	if !slices.EqualFunc(now.Repos, s.watch.git.Repos, func(a, b gitsync.RepoState) bool { return a.Index == b.Index }) {
		s.Tree.Touch("")
	}
	s.watch.git = now
}

// Listen has the agent tell of the remote's next change, unless it has been asked to, or has told already.
func (s *Session) Listen() error {
	if !s.Connected() || s.watch.request.stands(s.Peer()) {
		return nil
	}
	return s.request(false)
}

func (s *Session) request(now bool) error {
	peer := s.Peer()
	s.watch.scan.Baseline = s.Baseline.Tree.Hash
	s.watch.request, s.watch.news = watchRequest{peer, peer.Messages() + 1}, nil
	return peer.Put(protocol.KindWatch, &protocol.Watch{Scan: s.watch.scan, Serial: s.watch.request.serial, Now: now, Poll: s.watch.poll})
}

// News returns the channel whose messages are for [Session.Hear]. It is nil without a connection.
func (s *Session) News() <-chan []byte {
	if !s.Connected() {
		return nil
	}
	return s.Peer().News()
}

// Hear takes what came from [Session.News]. If that was closed, it says why.
func (s *Session) Hear(body []byte, open bool) error {
	news := new(protocol.News)
	var err error
	if open {
		err = protocol.Decode(body, news)
	} else if _, _, err = s.Peer().Recv(); err == nil || errors.Is(err, io.EOF) {
		err = delta.Violation(errors.New("an end that was not asked for"))
	}
	if err != nil {
		s.abort(err)
		return fault.Typed(err)
	}
	if s.watch.unheeded = true; news.Serial == s.watch.request.serial {
		s.watch.news = news
	}
	if !news.Scanned.Stale {
		s.watch.health = news.Health
	}
	return nil
}

// HasNews reports whether the remote has told something that no pull has acted on.
func (s *Session) HasNews() bool { return s.watch.unheeded }

// RemoteHealth returns how events serve the agent.
func (s *Session) RemoteHealth() tree.Health { return s.watch.health }

// takeNews answers a scan with the news that came unasked, if nothing has been said since, and otherwise asks for some.
func (r *RemoteScan) takeNews(ctx context.Context) error {
	s, w := r.s, &r.s.watch
	first := !w.greeted
	current := w.news != nil && w.request.stands(s.Peer()) && reflect.DeepEqual(w.scan, r.request) && w.news.Welcome.Generation == s.Baseline.Generation
	if !current {
		w.scan = r.request
		if err := s.askForNews(ctx); err != nil {
			return err
		}
	}
	news := w.news
	// A welcome that comes after the guards have run waits for the next operation.
	if w.unheeded = !first; first {
		s.remote.welcome, s.remote.baseline = &news.Welcome, news.Welcome.Baseline
	}
	r.answer, w.news, w.request, w.greeted = &news.Scanned, nil, watchRequest{}, true
	return nil
}

func (s *Session) askForNews(ctx context.Context) (err error) {
	if s.remote.welcome == nil {
		err = s.Ask(ctx)
	}
	if err == nil {
		err = s.request(true)
	}
	if err == nil && s.remote.asked {
		_, err = s.Greet(ctx)
	}
	for news := s.News(); err == nil && s.watch.news == nil; {
		body, open := <-news
		err = s.Hear(body, open)
	}
	return err
}

// LookAtRemote is a pull that stops once it has the remote's tree, for a watch that only pushes.
func (s *Session) LookAtRemote(ctx context.Context) (*link.Result, error) {
	return s.Do(ctx, Operation{Connect: true, ReadsOnly: true}, func(result *report.Draft) error {
		scan, err := s.StartScan(ctx, ScanOptions{Inherited: s.watch.scan.Rules.Inherited})
		if err == nil {
			_, err = s.Ready(ctx, Purpose{Yes: true}, result)
		}
		if err == nil {
			_, err = scan.Tree(ctx)
		}
		return err
	})
}

// Incoming returns the remote's change at path, if a watch has seen one that still waits.
func (s *Session) Incoming(path string) (manifest.Change, bool) {
	i, ok := manifest.Search(s.watch.incoming, path)
	if !ok {
		return manifest.Change{}, false
	}
	c := s.watch.incoming[i]
	return c, s.Baseline.Tree.At(path).Same(c.Old)
}

func (s *Session) noteIncoming(changes []manifest.Change) {
	s.watch.incoming = changes
	for path := range s.clashes {
		if _, waits := s.Incoming(path); !waits {
			delete(s.clashes, path)
		}
	}
}

// foreseen reports an outgoing file that the remote is known to refuse, so that a watch need not send it with every batch.
func (s *Session) foreseen(c manifest.Change) bool {
	theirs, waits := s.Incoming(c.Path)
	return waits && c.NeedsContent() && theirs.New.Kind == manifest.File && !theirs.New.Same(c.New)
}
