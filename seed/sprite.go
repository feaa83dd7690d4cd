package seed

import (
	"context"
	"reflect"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

func (f *firstRun) isSprite() bool { return f.Target.Kind == transport.Sprite }

func (f *firstRun) manager() (*sprites.Manager, error) {
	client, err := spriteClient(f.Snapshot)
	if err != nil {
		return nil, err
	}
	return sprites.Open(client, f.session.Host.StateDir)
}

// checkSprite refuses Sprite settings that are wrong, or that the user gave for another kind of target.
func (f *firstRun) checkSprite() error {
	if f.isSprite() {
		return sprites.SettingsOf(f.Settings.Sprite()).Validate()
	}
	if !reflect.ValueOf(f.Link.Settings.Sprite).IsZero() {
		return fault.New(fault.Usage, "not_a_sprite", quote.Name(f.Link.Target)+" is not a Sprite, so it can have no Sprite's size, policy or checkpoint",
			"leave out the flags for Sprites, or seed sprite://NAME")
	}
	return nil
}

// provide creates the Sprite if it is missing, and applies its policy, before anything runs there.
func (f *firstRun) provide(ctx context.Context) error {
	settings := sprites.SettingsOf(f.Settings.Sprite())
	ensured, err := f.held.Ensure(ctx, settings)
	if err != nil {
		return err
	}
	f.done.Sprite = &link.Sprite{Name: f.held.Name, Created: ensured.Created, Owned: ensured.Owned}
	if ensured.Created {
		f.note("sprite_created", "created the Sprite "+f.held.Name, "")
	}
	policy := settings.Policy
	if !ensured.Owned {
		var kept []string
		if policy, kept, err = f.held.Restrained(ctx, policy, sprites.SettingsOf(f.Link.Settings.Sprite).Policy); err != nil {
			return err
		}
		if len(kept) > 0 {
			f.note("policy_kept", "this installation did not create "+f.held.Name+", so sow.toml does not change its "+strings.Join(kept, " and ")+" policy",
				"to change it all the same, give the policy as flags")
		}
	}
	if err := f.held.Apply(ctx, policy); err != nil || ensured.Created {
		return err
	}
	return f.findCheckpoint(ctx)
}

// previewSprite reports whether the Sprite of a stored link is missing.
func (f *firstRun) previewSprite(ctx context.Context) (missing bool, err error) {
	if !f.isSprite() {
		return false, nil
	}
	f.done.Sprite = &link.Sprite{Name: f.Target.Host}
	if !f.Link.Stored() {
		f.note("would_create_sprite", "would create the Sprite "+f.Target.Host+", unless it exists", "")
		return false, nil
	}
	manager, err := f.manager()
	if err != nil {
		return false, err
	}
	info, err := manager.Client.Get(ctx, f.Target.Host)
	if fault.Is(err, sprite.CodeNotFound) {
		f.note("would_create_sprite", "would create the Sprite "+f.Target.Host, "")
		return true, nil
	}
	f.done.Sprite.Owned = manager.Owned(info)
	return false, err
}

func (f *firstRun) checkpointDue() bool {
	wanted := f.Settings.Sprite().Checkpoint
	return f.isSprite() && wanted != nil && *wanted && f.done.Sprite.Checkpoint == ""
}

func (f *firstRun) findCheckpoint(ctx context.Context) error {
	if !f.checkpointDue() {
		return nil
	}
	found, err := f.held.Find(ctx, sprites.FirstRunComment)
	if len(found) > 0 {
		f.done.Sprite.Checkpoint = found[0].ID
	}
	return err
}

// checkpoint takes the first-run checkpoint, with none of the link's secrets in it.
func (f *firstRun) checkpoint(ctx context.Context) error {
	if err := f.recallSecrets(ctx); err != nil {
		return err
	}
	checkpoint, err := f.held.Checkpoint(ctx, sprites.FirstRunComment)
	if err == nil {
		f.done.Sprite.Checkpoint = checkpoint.ID
		f.note("checkpoint_created", "took the checkpoint "+checkpoint.ID, "")
	}
	return err
}

// recallSecrets removes the secrets that an earlier seed or push may have sent.
func (f *firstRun) recallSecrets(ctx context.Context) error {
	if len(f.Link.Settings.Secrets) == 0 {
		return nil
	}
	if err := f.editLink(ctx, func(l *registry.Link) { l.Sent = nil }); err != nil {
		return err
	}
	script := "rm -f --"
	for _, secret := range f.Link.Settings.Secrets {
		if inHome, ok := strings.CutPrefix(secret.Remote, "~/"); ok {
			script += " ~/" + quote.Shell(inHome)
		} else {
			script += " " + quote.Shell(secret.Remote)
		}
	}
	removed, err := Exec(ctx, f.link, ExecOptions{Args: []string{"sh", "-c", script}})
	if err == nil && removed.Exit != 0 {
		err = fault.New(fault.Failed, "secret_in_checkpoint", "cannot take the secrets off the Sprite, so no checkpoint was taken",
			"remove them there, then run the same command again")
	}
	return err
}
