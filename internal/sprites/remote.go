package sprites

import (
	"context"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

// Remote is the way to one link's Sprite. It is a transport.Checkpointer.
type Remote struct {
	Provider Provider
	Name     string
	// Client is made at its first call, so that a dry run needs no credentials.
	Client   func() (*sprite.Client, error)
	link     session.Snapshot
	settings link.SpriteSettings
	// held is the Sprite, locked, while a seed runs.
	held *Held
}

// Manager returns the installation's manager, with the link's client.
func (r *Remote) Manager() (*Manager, error) {
	client, err := r.Client()
	if err != nil {
		return nil, err
	}
	return Open(client, r.link.Settings.StateDir)
}

// Start implements transport.Transport.
func (r *Remote) Start(ctx context.Context, script string) (transport.Conn, error) {
	conn, err := r.start(ctx, script)
	if fault.Is(err, sprite.CodeNotFound) {
		seed := guard.Ends{Root: r.link.Link.Root, Target: r.link.Link.Target}.SeedCommand()
		err = fault.New(fault.Failed, sprite.CodeNotFound, "there is no Sprite "+r.Name,
			"create it with `"+seed+"`, or check which organization your token is for")
	}
	return conn, err
}

func (r *Remote) start(ctx context.Context, script string) (transport.Conn, error) {
	client, err := r.Client()
	if err != nil {
		return nil, err
	}
	if !isOn(r.settings.KeepAwake) {
		return client.Transport(r.Name).Start(ctx, script)
	}
	letSleep, err := client.KeepAwake(ctx, r.Name)
	if err != nil {
		return nil, err
	}
	conn, err := client.Transport(r.Name).Start(ctx, script)
	if err != nil {
		_ = letSleep()
		return nil, err
	}
	return leasedConn{conn, letSleep}, nil
}

func isOn(setting *bool) bool { return setting != nil && *setting }

// leasedConn keeps the Sprite awake until it is closed.
type leasedConn struct {
	transport.Conn
	letSleep func() error
}

func (c leasedConn) Close() error {
	// A lease that is not given back runs out by itself.
	defer func() { _ = c.letSleep() }()
	return c.Conn.Close()
}

// Platform implements transport.Provisioner.
func (*Remote) Platform() string { return "linux/amd64" }

// Provision implements transport.Provisioner. It locks the Sprite, creates it if it is missing, and applies its policy.
func (r *Remote) Provision(ctx context.Context, o transport.ProvisionOptions) (p transport.Provision, err error) {
	p.Checkpoint = isOn(r.settings.Checkpoint)
	settings := SettingsOf(r.settings)
	if err := settings.Validate(); err != nil {
		return p, err
	}
	if o.DryRun {
		return p, r.preview(ctx, &p)
	}
	manager, err := r.Manager()
	if err != nil {
		return p, err
	}
	if r.held, err = manager.Lock(ctx, r.Name); err != nil {
		return p, err
	}
	p.Release = r.held.Unlock
	ensured, err := r.held.Ensure(ctx, settings)
	if err != nil {
		return p, err
	}
	p.Machine = &link.Machine{Name: r.Name, Created: ensured.Created, Owned: ensured.Owned}
	if ensured.Created {
		p.Notes = append(p.Notes, link.Note{Code: "sprite_created", Message: "created the Sprite " + r.Name})
	}
	policy := settings.Policy
	var kept []string
	if !ensured.Owned {
		asked := SettingsOf(r.link.Link.Settings.Sprite).Policy
		if policy, kept, err = r.held.Restrained(ctx, policy, asked); err != nil {
			return p, err
		}
	}
	if len(kept) > 0 {
		p.Notes = append(p.Notes, link.Note{
			Code:    "policy_kept",
			Message: "this installation did not create " + r.Name + ", so sow.toml does not change its " + strings.Join(kept, " and ") + " policy",
			Next:    "to change it all the same, give the policy as flags",
		})
	}
	return p, r.held.Apply(ctx, policy)
}

// preview asks the service only about the Sprite of a stored link.
func (r *Remote) preview(ctx context.Context, p *transport.Provision) error {
	p.Machine = &link.Machine{Name: r.Name}
	note := link.Note{Code: "would_create_sprite", Message: "would create the Sprite " + r.Name}
	if !r.link.Link.Stored() {
		note.Message += ", unless it exists"
		p.Notes = append(p.Notes, note)
		return nil
	}
	manager, err := r.Manager()
	if err != nil {
		return err
	}
	info, err := manager.Client.Get(ctx, r.Name)
	if fault.Is(err, sprite.CodeNotFound) {
		p.Missing, p.Notes = true, append(p.Notes, note)
		return nil
	}
	p.Machine.Owned = manager.Owned(info)
	return err
}

// FindCheckpoint implements transport.Checkpointer.
func (r *Remote) FindCheckpoint(ctx context.Context, comment string) (string, error) {
	found, err := r.held.Find(ctx, comment)
	if len(found) == 0 {
		return "", err
	}
	return found[0].ID, err
}

// Checkpoint implements transport.Checkpointer.
func (r *Remote) Checkpoint(ctx context.Context, comment string) (string, error) {
	checkpoint, err := r.held.Checkpoint(ctx, comment)
	return checkpoint.ID, err
}

// sleeper is a Remote that is not kept awake. It is a transport.Sleeper.
type sleeper struct{ *Remote }

func (s sleeper) Awake(ctx context.Context) (bool, error) {
	client, err := s.Client()
	if err != nil {
		return false, err
	}
	info, err := client.Get(ctx, s.Name)
	return info.Status == sprite.Running, err
}

// InUse passes over commands that are not active, such as a detached console.
func (s sleeper) InUse(ctx context.Context) (bool, error) {
	client, err := s.Client()
	if err != nil {
		return false, err
	}
	commands, err := client.Sessions(ctx, s.Name)
	return slices.ContainsFunc(commands, func(c sprite.Session) bool { return c.Active && !c.Own }), err
}
