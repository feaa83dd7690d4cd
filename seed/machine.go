package seed

import (
	"context"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/transport"
)

// provision has the transport create and configure its machine, if it is one that does.
func (f *firstRun) provision(ctx context.Context) (p transport.Provision, err error) {
	// A transport that cannot be had is reported when it is needed.
	t, _ := f.session.Transport(f.Snapshot)
	provisioner, provides := t.(transport.Provisioner)
	if !provides {
		return p, nil
	}
	if platform := provisioner.Platform(); platform != "" && !f.options.DryRun {
		// A machine that sow cannot then use would cost money for nothing.
		if err := install.NewFinder(f.session.Host.CacheDir()).Require(ctx, platform); err != nil {
			return p, err
		}
	}
	p, err = provisioner.Provision(ctx, transport.ProvisionOptions{DryRun: f.options.DryRun})
	f.done.Machine, f.done.Notes = p.Machine, append(f.done.Notes, p.Notes...)
	if f.Target.Kind == transport.Sprite {
		f.done.Sprite = p.Machine
	}
	if err != nil || !p.Checkpoint {
		return p, err
	}
	if f.checkpointer, _ = t.(transport.Checkpointer); f.checkpointer == nil || p.Machine == nil {
		return p, fault.New(fault.Usage, "usage", "the transport asks for a checkpoint that it cannot take",
			"have it implement transport.Checkpointer, and describe its machine")
	}
	if !f.options.DryRun && !p.Machine.Created {
		p.Machine.Checkpoint, err = f.checkpointer.FindCheckpoint(ctx, transport.FirstRunComment)
	}
	return p, err
}

func (f *firstRun) checkpointDue() bool {
	return f.checkpointer != nil && f.done.Machine.Checkpoint == ""
}

// checkpoint takes the first-run checkpoint, with none of the link's secrets in it.
func (f *firstRun) checkpoint(ctx context.Context) error {
	if err := f.recallSecrets(ctx); err != nil {
		return err
	}
	// Whoever restores the checkpoint is to get the project, and none of its earlier versions.
	_, err := f.session.Do(ctx, session.Mode{Connect: true}, func(ctx context.Context, op *session.Operation) error { return op.ClearKept(ctx) })
	if err != nil {
		return err
	}
	id, err := f.checkpointer.Checkpoint(ctx, transport.FirstRunComment)
	if err == nil {
		f.done.Machine.Checkpoint = id
		f.done.Note("checkpoint_created", "took the checkpoint "+id, "")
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
		err = fault.New(fault.Failed, "secret_in_checkpoint", "cannot take the secrets off the remote, so no checkpoint was taken",
			"remove them there, then run the same command again")
	}
	return err
}
