package session

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/config"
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

// SpriteSettings returns the link's Sprite settings, and sow.toml's where it has none.
func (s *Session) SpriteSettings() link.SpriteSettings {
	return s.Link.Settings.Sprite.Over(s.Config.Sprite)
}

// IsSprite reports whether the target is a Sprite.
func (s *Session) IsSprite() bool { return s.Target.Kind == transport.Sprite }

// Sprite returns the client for a sprite:// target. While the session is
// connected it is the connection's, whose commands it lists as its own.
func (s *Session) Sprite() (*sprite.Client, error) {
	if !s.IsSprite() {
		return nil, fault.New(fault.Usage, "not_a_sprite", s.target()+" is not a Sprite", "choose a link whose target starts with sprite://")
	}
	if r := s.remote; r != nil && r.sprite != nil {
		return r.sprite, nil
	}
	return sprites.NewClient(s.SpriteSettings(), s.Link.Settings.ProviderCLI)
}

// KeepsAwake reports whether the target is a Sprite that is not to sleep while the session is connected.
func (s *Session) KeepsAwake() bool {
	awake := s.SpriteSettings().KeepAwake
	return s.IsSprite() && awake != nil && *awake
}

// SpriteInUse reports whether a command other than this session's runs on the Sprite, which it wakes.
func (s *Session) SpriteInUse(ctx context.Context) (bool, error) {
	client, err := s.Sprite()
	if err != nil {
		return false, err
	}
	commands, err := client.Sessions(ctx, s.Target.Host)
	return slices.ContainsFunc(commands, func(c sprite.Session) bool { return !c.Own }), err
}

// SpriteRunning reports whether the control plane sees the Sprite awake. It does not connect to it.
func (s *Session) SpriteRunning(ctx context.Context) (bool, error) {
	client, err := s.Sprite()
	if err != nil {
		return false, err
	}
	info, err := client.Get(ctx, s.Target.Host)
	return info.Status == sprite.Running, err
}

// spriteTarget reads a sprite:// target, and fills in the name and the path where it has none.
func (o Options) spriteTarget(stateDir, root, text string, existing []*registry.Link) (transport.Target, error) {
	file, err := config.Load(root, o.Settings.Config)
	if err != nil {
		return transport.Target{}, err
	}
	if rest := strings.TrimPrefix(text, spriteScheme); rest == "" || rest[0] == '/' {
		name, err := o.derivedName(stateDir, o.Settings.Sprite.Over(file.Sprite))
		if err != nil {
			return transport.Target{}, err
		}
		text = spriteScheme + name + rest
	} else if o.ScopeKey+o.Settings.Sprite.Scope+o.Settings.Sprite.NamePrefix != "" {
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
			if o.Settings.Access == "" && l.Target == target.String() {
				return target, nil
			}
		}
	}
	if target.Path = spriteWorkspace; cmp.Or(o.Settings.Access, file.Access) == link.ReadOnly {
		target.Path = spriteReadOnly
	}
	return target, nil
}

func (o Options) derivedName(stateDir string, settings link.SpriteSettings) (string, error) {
	if settings.Scope == "" {
		return "", fault.New(fault.Usage, "bad_target", "the target names no Sprite", "write sprite://NAME, or derive a name with --scope agent|session|shared and --scope-key")
	}
	manager, err := sprites.Open(nil, stateDir)
	if err != nil {
		return "", err
	}
	return manager.Name(settings.NamePrefix, sprites.Scope(settings.Scope), o.ScopeKey)
}
