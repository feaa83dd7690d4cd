package seed

import (
	"context"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/sprites"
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

// spriteProvider reaches sprite:// targets.
type spriteProvider struct{ scopeKey string }

func spriteClient(now session.Snapshot) (*sprite.Client, error) {
	return sprites.NewClient(now.Settings.Sprite(), now.Link.Settings.ProviderCLI)
}

// Transport implements session.Provider.
func (spriteProvider) Transport(now session.Snapshot) (transport.Transport, error) {
	client, err := spriteClient(now)
	if err != nil {
		return nil, err
	}
	t := spriteTransport{client: client, name: now.Target.Host, ends: guard.Ends{Root: now.Link.Root, Target: now.Link.Target}}
	if awake := now.Settings.Sprite().KeepAwake; awake != nil && *awake {
		return awakeSprite{t}, nil
	}
	return t, nil
}

// spriteTransport is the way to a Sprite that may sleep. It implements transport.Sleeper.
type spriteTransport struct {
	client *sprite.Client
	name   string
	ends   guard.Ends
}

func (t spriteTransport) Start(ctx context.Context, script string) (transport.Conn, error) {
	conn, err := t.client.Transport(t.name).Start(ctx, script)
	return conn, t.explain(err)
}

func (t spriteTransport) explain(err error) error {
	if fault.Is(err, sprite.CodeNotFound) {
		return fault.New(fault.Failed, sprite.CodeNotFound, "there is no Sprite "+t.name,
			"create it with `"+t.ends.SeedCommand()+"`, or check which organization your token is for")
	}
	return err
}

func (t spriteTransport) Awake(ctx context.Context) (bool, error) {
	info, err := t.client.Get(ctx, t.name)
	return info.Status == sprite.Running, err
}

func (t spriteTransport) InUse(ctx context.Context) (bool, error) {
	commands, err := t.client.Sessions(ctx, t.name)
	return slices.ContainsFunc(commands, func(c sprite.Session) bool { return !c.Own }), err
}

// awakeSprite is the way to a Sprite that is kept from sleeping while a command runs.
type awakeSprite struct{ sprite spriteTransport }

func (a awakeSprite) Start(ctx context.Context, script string) (transport.Conn, error) {
	letSleep, err := a.sprite.client.KeepAwake(ctx, a.sprite.name)
	if err != nil {
		return nil, a.sprite.explain(err)
	}
	conn, err := a.sprite.Start(ctx, script)
	if err != nil {
		_ = letSleep()
		return nil, err
	}
	return leasedConn{conn, letSleep}, nil
}

type leasedConn struct {
	transport.Conn
	letSleep func() error
}

func (c leasedConn) Close() error {
	// A lease that is not given back runs out by itself.
	defer func() { _ = c.letSleep() }()
	return c.Conn.Close()
}

// Target implements session.Provider. It fills in the name and the path where the text has none.
func (p spriteProvider) Target(text, stateDir string, in settings.Effective, existing []*registry.Link) (transport.Target, error) {
	if rest := strings.TrimPrefix(text, spriteScheme); rest == "" || rest[0] == '/' {
		name, err := p.derivedName(stateDir, in.Sprite())
		if err != nil {
			return transport.Target{}, err
		}
		text = spriteScheme + name + rest
	} else if p.scopeKey+in.Own.Sprite.Scope+in.Own.Sprite.NamePrefix != "" {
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
	if target.Path = spriteWorkspace; in.Access() == link.ReadOnly {
		target.Path = spriteReadOnly
	}
	return target, nil
}

func (p spriteProvider) derivedName(stateDir string, settings link.SpriteSettings) (string, error) {
	if settings.Scope == "" {
		return "", fault.New(fault.Usage, "bad_target", "the target names no Sprite", "write sprite://NAME, or derive a name with --scope agent|session|shared and --scope-key")
	}
	manager, err := sprites.Open(nil, stateDir)
	if err != nil {
		return "", err
	}
	return manager.Name(settings.NamePrefix, sprites.Scope(settings.Scope), p.scopeKey)
}
