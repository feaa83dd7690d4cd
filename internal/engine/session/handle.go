package session

import (
	"cmp"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/handle"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
)

// Handle returns s as the public packages hand it out.
func (s *Session) Handle() *link.Link { return handle.Wrap(s).(*link.Link) }

// Of returns the session behind a public link.
func Of(l *link.Link) *Session { return handle.Unwrap(l).(*Session) }

// Describe implements handle.Session.
func (s *Session) Describe() (name, root, target string) { return s.Link.Name, s.Root, s.Link.Target }

// Options say which link to open.
type Options struct {
	// Dir is the workspace, or a directory in it. Empty is the current one.
	Dir string
	// Name chooses among several links.
	Name string
	// ScopeKey is the agent's or session's id, from which a sprite:// target with no name derives one.
	ScopeKey string
	// StateDir replaces $SOW_STATE_DIR and the default state directory.
	StateDir string
	// Settings are added to the link's, which remembers them.
	Settings link.Settings
	// Progress is told how operations go. It may be nil.
	Progress func(link.Progress)
}

// Locate finds the workspace that o is about.
func (o Options) Locate() (stateDir string, w registry.Workspace, err error) {
	if stateDir, err = registry.StateDir(o.StateDir); err == nil {
		w, err = registry.Find(stateDir, cmp.Or(o.Dir, "."))
	}
	return stateDir, w, fault.Typed(err)
}

// Open opens an existing link.
func Open(o Options) (*link.Link, error) {
	handles, err := open(o, func(w registry.Workspace) ([]string, error) {
		name, err := w.ChooseCurrent(o.Name)
		return []string{name}, err
	})
	if err != nil {
		return nil, err
	}
	return handles[0], nil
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

func (o Options) start(stateDir string, w registry.Workspace, links []*registry.Link) ([]*link.Link, error) {
	settings, err := Checked(w.Root, o.Settings)
	if err != nil {
		return nil, fault.From(err)
	}
	host, err := OpenHost(stateDir, w)
	if err != nil {
		return nil, fault.From(err)
	}
	handles := make([]*link.Link, len(links))
	for i, l := range links {
		s, err := host.New(l, settings)
		if err != nil {
			host.Close()
			return nil, fault.From(err)
		}
		s.Progress, handles[i] = o.Progress, s.Handle()
	}
	return handles, nil
}
