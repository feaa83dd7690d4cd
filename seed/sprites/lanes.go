package sprites

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/settings"
	fleet "github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

const (
	lanesDir   = sprite.Home + "/lanes"
	markerPath = sprite.Home + "/.sow-lane"
)

// Lanes hands tasks to one Sprite, each from the same clean baseline.
//
// A restore destroys a disk, so it needs proof that the Sprite is the one that was baked
// here: the ownership labels, and one random nonce in the local witness, in a marker on
// the Sprite, and in the comment of exactly one checkpoint. Any doubt is a refusal.
type Lanes struct {
	sprite  *Sprite
	project config.Config
}

// OpenLanes returns the lanes of the named Sprite. o.Dir is the workspace that fills
// them, and o.Settings, over its sow.toml, describe the Sprite, the setup command and the selection.
func OpenLanes(o seed.LinkOptions, name string) (_ *Lanes, err error) {
	o.Dir, o.Name = workspaceRoot(o), ""
	if err := (fleet.Provider{Credentials: o.Credentials}).Check(o.Settings); err != nil {
		return nil, err
	}
	if o.Settings, err = settings.Checked(o.Dir, o.Settings); err != nil {
		return nil, fault.From(err)
	}
	project, err := config.Load(o.Dir, o.Settings.Config)
	if err != nil {
		return nil, err
	}
	reach := o
	reach.Settings.Sprite = o.Settings.Sprite.Over(project.Sprite)
	s, err := Named(reach, name)
	if err != nil {
		return nil, err
	}
	s.options.Settings = o.Settings
	return &Lanes{s, project}, nil
}

// site is the locked Sprite of one lane command, and what is known of it here.
type site struct {
	*fleet.Held
	sprite  *Sprite
	client  *sprite.Client
	dir     string
	witness witness
	// terms say whether the disk may be restored, and discarded is told what that loses.
	terms     link.DiscardOptions
	discarded *Discarded
}

func (l *Lanes) open(held *fleet.Held) (*site, error) {
	manager := l.sprite.manager
	s := &site{Held: held, sprite: l.sprite, client: manager.Client, dir: manager.Dir(held.Name)}
	if err := s.loadWitness(); err != nil {
		return nil, err
	}
	return s, s.settleReceipts()
}

// errDryRun ends a dry run where it would make its first change.
var errDryRun = errors.New("only a dry run")

// with runs a command that may restore the Sprite, under its lock.
func (l *Lanes) with(ctx context.Context, terms link.DiscardOptions, result *Discarded, step func(*site) error) error {
	return l.sprite.holding(ctx, func(held *fleet.Held) error {
		s, err := l.open(held)
		if err != nil {
			return err
		}
		s.terms, s.discarded = terms, result
		if err := step(s); !errors.Is(err, errDryRun) {
			return err
		}
		return nil
	})
}

func (s *site) run(ctx context.Context, script string, stdin []byte) (string, error) {
	out, err := s.client.Run(ctx, s.Name, script, stdin)
	return strings.TrimSpace(string(out)), err
}

// Reset restores the baseline, which discards the lane.
func (l *Lanes) Reset(ctx context.Context, o link.DiscardOptions) (*Discarded, error) {
	result := l.sprite.discarding(o)
	return result, l.with(ctx, o, result, func(s *site) error {
		if err := s.clearToRestore(ctx); err != nil {
			return err
		}
		result.Checkpoint = s.witness.Baseline.Checkpoint
		return s.restore(ctx)
	})
}

// Status checks the proof, which wakes the Sprite, and lists the receipts. A failed proof is part of the result, not an error.
func (l *Lanes) Status(ctx context.Context) (status link.LaneStatus, err error) {
	defer func() { err = fault.Typed(err) }()
	status.Sprite = l.sprite.name
	held, err := l.sprite.manager.TryLock(status.Sprite)
	if fault.Is(err, fleet.CodeBusy) {
		status.Busy = true
		status.Receipts, err = readReceipts(l.sprite.manager.Dir(status.Sprite))
		return status, err
	}
	if err != nil {
		return status, err
	}
	defer held.Unlock()
	s, err := l.open(held)
	if err != nil {
		return status, err
	}
	if status.Receipts, err = readReceipts(s.dir); err != nil {
		return status, err
	}
	if s.witness.Baseline != nil {
		status.Baseline = &s.witness.Baseline.LaneBaseline
	}
	seen, err := s.prove(ctx)
	if err != nil && fault.From(err).Class == fault.Refused {
		status.Doubt, status.Next = err.Error(), fault.From(err).Next
		return status, nil
	}
	status.Proven = err == nil
	for _, r := range status.Receipts {
		if strings.Contains(seen.lanes, r.ID) {
			status.Lane = r.ID
		}
	}
	return status, err
}

// laneSetup is the user's setup command, which may be empty.
type laneSetup struct {
	command string
	// env holds NAME=VALUE pairs, which travel on stdin.
	env    []string
	output io.Writer
}

func (l *Lanes) setup(project config.Setup, output io.Writer) (laneSetup, error) {
	setup := settings.SetupOf(l.sprite.options.Settings, project)
	env, err := setup.Environment()
	return laneSetup{command: setup.Command, env: env, output: output}, err
}

// runSetup gives the exit code of a command that failed. Any other error means that its outcome is unknown.
func (s *site) runSetup(ctx context.Context, setup laneSetup, dir string) (exitCode int, err error) {
	if setup.command == "" {
		return 0, nil
	}
	var script strings.Builder
	for _, variable := range setup.env {
		fmt.Fprintf(&script, "export %s\n", quote.Shell(variable))
	}
	fmt.Fprintf(&script, "cd %s && exec /bin/sh -c %s 2>&1\n", quote.Shell(dir), quote.Shell(setup.command))
	output, err := s.client.Run(ctx, s.Name, `eval "$(cat)"`, []byte(script.String()))
	if setup.output != nil {
		_, _ = setup.output.Write(output)
	}
	if exit, ok := errors.AsType[*transport.ExitError](err); ok {
		return exit.Code, fault.New(fault.Failed, "lane_setup_failed", fmt.Sprintf("the setup command exited with status %d", exit.Code),
			"correct it, then run the same command again")
	}
	return 0, err
}
