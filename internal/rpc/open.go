package rpc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/watch"
)

// OpenOptions say which link to open or to make.
type OpenOptions struct {
	seed.LinkOptions
	// Target is where a new link leads, such as host:ws or sprite://name. With no Target and no Sandbox, the link must exist.
	Target string
	// Sandbox reaches the remote in place of a Target.
	Sandbox *SandboxOffer
	// Path is the workspace's directory in the Sandbox.
	Path string
	// IdleTimeout ends a connection that nothing has used for that long, so that a sandbox
	// can sleep. The next call connects again. The default is two minutes, and 0 is never.
	IdleTimeout *time.Duration
	// FollowEvents, which is the default, has both sides watch their files, so that a sync looks only at what has changed.
	FollowEvents *bool
}

// Opened describes an open link.
type Opened struct {
	// Link stands for it in later requests.
	Link int64
	// Name is unique in the workspace.
	Name string
	// Root is the real path of the local workspace, and Target where the link leads.
	Root, Target link.Path
}

func (s *server) open(ctx context.Context, o OpenOptions) (*Opened, error) {
	l := &openLink{client: s.client}
	if err := s.prepare(ctx, l, &o); err != nil {
		return nil, err
	}
	var err error
	if o.Target == "" {
		l.Link, err = seed.Open(o.LinkOptions)
	} else {
		l.Link, err = seed.Join(o.LinkOptions, o.Target)
	}
	if err != nil {
		return nil, err
	}
	return &Opened{Link: s.links.add(l), Name: l.Name(), Root: link.Path(l.Root()), Target: link.Path(l.Target())}, nil
}

// prepare turns a request's options into those of the Go API.
func (s *server) prepare(ctx context.Context, l *openLink, o *OpenOptions) error {
	switch {
	case o.Sandbox != nil && o.Target != "":
		return usage("a sandbox and a target exclude each other", "leave one out")
	case o.Sandbox != nil && o.Path == "":
		return usage("the workspace has no place in the sandbox", "give its path, such as /work")
	case o.Sandbox == nil && o.Path != "":
		return usage("a path goes with a sandbox", "put it in the target, as in host:path")
	case o.Sandbox == nil && o.Target == "" && o.Dir == "":
		return usage("there is nothing to open", "give a directory that has a link, or a target or a sandbox")
	}
	if o.Sandbox != nil {
		if err := s.reachSandbox(ctx, l, o); err != nil {
			return err
		}
	}
	o.LinkOptions.IdleTimeout = *cmp.Or(o.IdleTimeout, new(watch.DefaultIdle))
	o.LinkOptions.FollowEvents = *cmp.Or(o.FollowEvents, new(true))
	o.Progress = throttled(o.Progress)
	if o.Dir == "" {
		return useEmptyWorkspace(o)
	}
	return nil
}

func (s *server) reachSandbox(ctx context.Context, l *openLink, o *OpenOptions) error {
	box, reach, err := newSandbox(s.client, *o.Sandbox)
	if err != nil {
		return err
	}
	id := o.Sandbox.ID
	if id == "" {
		if id, err = box.identify(ctx); err != nil {
			return err
		}
	}
	l.sandbox, o.Transport = box, reach
	o.Target = transport.Target{Kind: transport.Custom, Host: label(id), Path: o.Path}.String()
	return nil
}

var plainLabel = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// label returns a sandbox's id in a form that a target can hold.
func label(id string) string {
	if plainLabel.MatchString(id) {
		return id
	}
	return digest(id)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// useEmptyWorkspace stands an empty directory in for the local side. It is the
// same for one target each time, so that a later run finds the link again.
func useEmptyWorkspace(o *OpenOptions) error {
	if o.Settings.Access != "" && o.Settings.Access != link.NoAccess {
		return usage("the access "+o.Settings.Access+" needs a local directory", "give one, or leave the access out")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return usage("there is no home directory to keep an empty workspace in", "set HOME, or give a local directory")
	}
	o.Dir = filepath.Join(cache, "sow", "empty", digest(o.Target+"\x00"+o.ScopeKey))
	o.Settings.Access = link.NoAccess
	return os.MkdirAll(o.Dir, 0o700)
}

// throttled passes on the first report of each phase, its last, and ten a second between them.
// A link makes one report at a time.
func throttled(report func(link.Progress)) func(link.Progress) {
	if report == nil {
		return nil
	}
	var last link.Progress
	var lastTime time.Time
	return func(p link.Progress) {
		finished := p.TotalFiles > 0 && p.Files == p.TotalFiles && last.Files != p.Files
		if p.Phase != last.Phase || finished || time.Since(lastTime) >= 100*time.Millisecond {
			last, lastTime = p, time.Now()
			report(p)
		}
	}
}

// CloseOptions name an open link.
type CloseOptions struct{ Link int64 }

func (s *server) close(_ context.Context, o CloseOptions) (*None, error) {
	s.links.close(o.Link)
	return nil, nil
}
