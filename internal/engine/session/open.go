package session

import (
	"cmp"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/handle"
	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

// Options say which link to open, and how. seed.LinkOptions describes those that it has too.
type Options struct {
	Dir, Name, StateDir string
	Settings            link.Settings
	Progress            func(link.Progress)
	Transport           transport.Transport
	FollowEvents        bool
	IdleTimeout         time.Duration
	// Providers reach the kinds of target that need more than a client program.
	Providers map[transport.Kind]Provider
}

// Provider is a service that has sandboxes.
type Provider interface {
	// Check refuses settings that are wrong for it, or that would give its credentials away. It is asked of every link.
	Check(link.Settings) error
	// Target reads one of its targets, and fills in what that leaves out. existing are the workspace's links.
	Target(text string, in settings.Effective, existing []*registry.Link) (transport.Target, error)
	// Transport returns the way to a link's target.
	Transport(Snapshot) (transport.Transport, error)
}

// Checked is [settings.Checked], with the providers' checks too.
func (o Options) Checked(root string, s link.Settings) (link.Settings, error) {
	for _, provider := range o.Providers {
		if err := provider.Check(s); err != nil {
			return s, err
		}
	}
	return settings.Checked(root, s)
}

// Locate finds the workspace that o is about.
func (o Options) Locate() (stateDir string, w registry.Workspace, err error) {
	return o.workspace(registry.Find)
}

func (o Options) workspace(find func(stateDir, dir string) (registry.Workspace, error)) (stateDir string, w registry.Workspace, err error) {
	if stateDir, err = registry.StateDir(o.StateDir); err == nil {
		w, err = find(stateDir, cmp.Or(o.Dir, "."))
	}
	return stateDir, w, fault.Typed(err)
}

// Open opens an existing link.
func Open(o Options) (*link.Link, error) {
	return One(open(o, func(w registry.Workspace) ([]string, error) {
		name, err := w.ChooseCurrent(o.Name)
		return []string{name}, err
	}))
}

// One returns the only link of a call that opens several.
func One(links []*link.Link, err error) (*link.Link, error) {
	if err != nil {
		return nil, err
	}
	return links[0], nil
}

// OpenAll opens all the links of a workspace that are not retired.
func OpenAll(o Options) ([]*link.Link, error) {
	return open(o, func(w registry.Workspace) ([]string, error) { return w.Current(), nil })
}

func open(o Options, choose func(registry.Workspace) ([]string, error)) ([]*link.Link, error) {
	stateDir, w, err := o.Locate()
	if err != nil {
		return nil, err
	}
	names, err := choose(w)
	links := make([]*registry.Link, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		links[i], err = w.Load(names[i])
	}
	if err != nil {
		return nil, fault.From(err)
	}
	return o.start(stateDir, w, links)
}

func (o Options) start(stateDir string, w registry.Workspace, records []*registry.Link) (_ []*link.Link, err error) {
	if o.Settings, err = o.Checked(w.Root, o.Settings); err != nil {
		return nil, fault.From(err)
	}
	targets := make([]transport.Target, len(records))
	for i, record := range records {
		if targets[i], err = transport.ParseTarget(record.Target); err != nil {
			return nil, fault.From(err)
		}
		if o.Transport != nil && targets[i].Kind == transport.Local {
			return nil, fault.New(fault.Usage, "usage",
				"the link "+record.Name+" leads to a directory on this machine, so it takes no transport",
				"leave the transport out, or choose another link")
		}
	}
	h, err := host.Open(stateDir, w, len(records))
	if err != nil {
		return nil, fault.From(err)
	}
	links := make([]*link.Link, len(records))
	for i, record := range records {
		s := newSession(h, record, targets[i], o)
		links[i] = handle.Wrap(handle.Link{Name: s.name, Root: h.Root, Target: s.target.String(), Session: s}).(*link.Link)
	}
	return links, nil
}
