package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/remote/bootstrap"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

// Snapshot is a link as it stood at one moment. Each operation has its own.
type Snapshot struct {
	Link     *registry.Link
	Target   transport.Target
	Settings settings.Effective
}

// Load reads the link and its settings, which other commands may have changed.
func (s *Session) Load() (Snapshot, error) {
	record, err := s.loadRecord()
	if err != nil {
		return Snapshot{}, err
	}
	record.Settings.Add(s.options.Settings)
	effective, err := settings.Load(s.Host.Root, s.Host.StateDir, record.Settings)
	return Snapshot{Link: record, Target: s.target, Settings: effective}, err
}

func (s *Session) loadRecord() (*registry.Link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current, err := s.Host.Load(s.name)
	switch {
	case err == nil && current.ID == s.record.ID:
		s.stored = true
		return current, nil
	case err != nil && s.stored && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case err == nil || s.stored:
		changed := fault.Transient(link.CodeLinkChanged, "another command changed or forgot the link "+s.name, "run the same command again")
		return nil, errors.Join(changed, err)
	}
	return new(s.record), nil
}

// LockFirstRun waits for any other seed of this link, and goes on with the link that it made.
func (s *Session) LockFirstRun(ctx context.Context) (unlock func(), err error) {
	unlock, err = durable.Lock(ctx, filepath.Join(s.Host.Dir, "seeding", s.name), s.waiting)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if made, err := s.Host.Load(s.name); err == nil && !s.stored && made.Target == s.record.Target {
		s.record.ID = made.ID
	}
	return unlock, nil
}

func (s *Session) waiting() { s.Progress.Phase(link.PhaseWaiting) }

func (n Snapshot) hello() protocol.Hello { return protocol.Hello{Link: n.Link.ID, Root: n.Target.Path} }

// Transport returns the way to the link's target.
func (s *Session) Transport(now Snapshot) (transport.Transport, error) {
	if s.options.Transport != nil {
		return s.options.Transport, nil
	}
	if provider, ok := s.options.Providers[now.Target.Kind]; ok {
		return provider.Transport(now)
	}
	return transport.New(now.Target, transport.Options{RSH: now.Link.Settings.RSH, ControlDir: filepath.Join(s.Host.StateDir, "ssh")})
}

// route returns what a new connection needs.
func (s *Session) route(now Snapshot) func() (client.Route, error) {
	return func() (route client.Route, err error) {
		route.Agent = bootstrap.Options{
			CacheDir: s.Host.CacheDir(), RemoteState: now.Link.Settings.RemoteState,
			Platform: now.Link.Platform, RSH: now.Link.Settings.RSH, Link: now.Link.ID,
		}
		if now.Target.Kind == transport.Local {
			route.Agent.RemoteState = cmp.Or(route.Agent.RemoteState, s.Host.StateDir)
			return route, nil
		}
		// A bad address is for a seed to refuse. It keeps no other command from its remote.
		if supply, _ := s.Cache(now); supply != nil {
			route.Agent.Cache = supply
		}
		route.Transport, err = s.Transport(now)
		return route, err
	}
}

// Cache returns the link's way to its cache, or nil if it has none. A project's files never name one.
func (s *Session) Cache(now Snapshot) (*bucket.Supply, error) {
	setting := strings.TrimSpace(cmp.Or(now.Link.Settings.Cache, os.Getenv("SOW_CACHE")))
	if setting == "" || setting == bucket.None {
		return nil, nil
	}
	b, err := s.Host.Buckets.Open(setting, s.Host.CacheDir())
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.supply == nil || s.supply.Bucket != b {
		s.supply = &bucket.Supply{Bucket: b}
	}
	return s.supply, nil
}

// reportCache adds what the cache has done since the last operation, which may be to supply a command's agent.
func (s *Session) reportCache(result *report.Draft) {
	s.mu.Lock()
	supply := s.supply
	s.mu.Unlock()
	if supply != nil {
		use, notes := supply.Drain()
		result.Cache, result.Notes = use, append(result.Notes, notes...)
	}
}
