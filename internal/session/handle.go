package session

import (
	"cmp"

	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/link"
	"github.com/sow/sow/internal/report"
)

// Handle is an open link, as the public packages hand it out. It connects when
// an operation needs to, and stays connected until it is closed. It serves one operation at a time.
type Handle struct{ session *Session }

// Handle wraps s.
func (s *Session) Handle() *Handle { return &Handle{s} }

// Of unwraps h.
func Of(h *Handle) *Session { return h.session }

// Name returns the link's name.
func (h *Handle) Name() string { return h.session.Link.Name }

// Root returns the real path of the local workspace.
func (h *Handle) Root() string { return h.session.Root }

// Target returns where the link leads.
func (h *Handle) Target() string { return h.session.Link.Target }

// Close ends the connection and saves the hash cache.
func (h *Handle) Close() { h.session.Close() }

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
	Progress func(report.Progress)
}

// Locate finds the workspace that o is about.
func (o Options) Locate() (stateDir string, w link.Workspace, err error) {
	if stateDir, err = link.StateDir(o.StateDir); err == nil {
		w, err = link.Find(stateDir, cmp.Or(o.Dir, "."))
	}
	return stateDir, w, fault.Typed(err)
}

// Open opens an existing link.
func Open(o Options) (*Handle, error) {
	handles, err := open(o, func(w link.Workspace) ([]string, error) {
		name, err := w.ChooseCurrent(o.Name)
		return []string{name}, err
	})
	if err != nil {
		return nil, err
	}
	return handles[0], nil
}

// OpenAll opens all the links of a workspace that are not retired.
func OpenAll(o Options) ([]*Handle, error) {
	return open(o, func(w link.Workspace) ([]string, error) { return w.Current(), nil })
}

func open(o Options, choose func(link.Workspace) ([]string, error)) ([]*Handle, error) {
	stateDir, w, err := o.Locate()
	if err != nil {
		return nil, err
	}
	names, err := choose(w)
	links := make([]*link.Link, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		links[i], err = w.Load(names[i])
	}
	if err != nil {
		return nil, fault.From(err)
	}
	return o.start(stateDir, w, links)
}

func (o Options) start(stateDir string, w link.Workspace, links []*link.Link) ([]*Handle, error) {
	settings, err := Checked(w.Root, o.Settings)
	if err != nil {
		return nil, fault.From(err)
	}
	host, err := OpenHost(stateDir, w)
	if err != nil {
		return nil, fault.From(err)
	}
	handles := make([]*Handle, len(links))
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
