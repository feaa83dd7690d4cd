package sprites

import (
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

const (
	spriteScheme    = "sprite://"
	spriteWorkspace = sprite.Home + "/workspace"
	spriteReadOnly  = sprite.Home + "/agent"
)

// Provider reaches sprite:// targets. It is a session.Provider.
type Provider struct {
	// ScopeKey is the agent's or session's id, from which a target with no name derives one.
	ScopeKey    string
	Credentials link.Credentials
}

// Transport implements session.Provider.
func (p Provider) Transport(now session.Snapshot) (transport.Transport, error) {
	r := &Remote{Provider: p, Name: now.Target.Host, link: now, settings: now.Settings.Sprite()}
	r.Client = sync.OnceValues(func() (*sprite.Client, error) {
		return NewClient(r.settings, now.Link.Settings.ProviderCLI, p.Credentials)
	})
	if isOn(r.settings.KeepAwake) {
		return r, nil
	}
	return sleeper{r}, nil
}

// RemoteOf returns the way to a link's Sprite, or nil if it leads elsewhere.
func RemoteOf(s *session.Session, now session.Snapshot) *Remote {
	t, _ := s.Transport(now)
	switch t := t.(type) {
	case *Remote:
		return t
	case sleeper:
		return t.Remote
	}
	return nil
}

// Target implements session.Provider. It fills in the name and the path where the text has none.
func (p Provider) Target(text string, in settings.Effective, existing []*registry.Link) (transport.Target, error) {
	if rest := strings.TrimPrefix(text, spriteScheme); rest == "" || rest[0] == '/' {
		name, err := p.derivedName(in.StateDir, in.Sprite())
		if err != nil {
			return transport.Target{}, err
		}
		text = spriteScheme + name + rest
	} else if p.ScopeKey+in.Own.Sprite.Scope+in.Own.Sprite.NamePrefix != "" {
		return transport.Target{}, fault.New(fault.Usage, "usage", "the target names its Sprite, so no name can be derived",
			"use the target sprite://, or leave out --scope, --scope-key and --name-prefix")
	}
	target, err := transport.ParseTarget(text)
	if err == nil {
		err = sprite.ValidateName(target.Host)
	}
	if err != nil || target.Path != "" {
		return target, err
	}
	// A link keeps its place when the command is repeated without --access.
	for _, l := range existing {
		for _, target.Path = range []string{spriteWorkspace, spriteReadOnly} {
			if in.Own.Access == "" && l.Target == target.String() {
				return target, nil
			}
		}
	}
	target.Path = spriteWorkspace
	if in.Access() == link.ReadOnly {
		target.Path = spriteReadOnly
	}
	return target, nil
}

func (p Provider) derivedName(stateDir string, settings link.SpriteSettings) (string, error) {
	if settings.Scope == "" {
		return "", fault.New(fault.Usage, "bad_target", "the target names no Sprite",
			"write sprite://NAME, or derive a name with --scope agent|session|shared and --scope-key")
	}
	manager, err := Open(nil, stateDir)
	if err != nil {
		return "", err
	}
	return manager.Name(settings.NamePrefix, Scope(settings.Scope), p.ScopeKey)
}
