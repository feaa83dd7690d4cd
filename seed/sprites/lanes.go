package sprites

import (
	"cmp"
	"context"
	"io"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/engine/settings"
	fleet "github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/sprites/lane"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// Lanes hands tasks to one Sprite, each from the same clean baseline. Before any
// restore it proves that the Sprite is the one that was baked here, and refuses on any doubt.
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
	sprite, err := Named(reach, name)
	if err != nil {
		return nil, err
	}
	sprite.options.Settings = o.Settings
	return &Lanes{sprite, project}, nil
}

// workspaceRoot returns the linked workspace that o.Dir is in, or else o.Dir.
func workspaceRoot(o seed.LinkOptions) string {
	if _, w, err := (session.Options{Dir: o.Dir, StateDir: o.StateDir}).Locate(); err == nil {
		return w.Root
	}
	return cmp.Or(o.Dir, ".")
}

// guarded returns the lane commands, whose restore needs consent and notes in result what it discards.
func (l *Lanes) guarded(o link.DiscardOptions, result *Discarded) lane.Lanes {
	s := l.sprite
	return lane.Lanes{
		Sprites: s.manager, Preview: o.DryRun, Restored: s.dropLinks,
		Confirm: func(ctx context.Context, cloned []link.Unpulled) error {
			result.Unpulled = append(result.Unpulled, cloned...)
			return s.consent(ctx, o, result, "this puts the whole disk of "+s.name+" back to its baseline")
		},
	}
}

func (l *Lanes) setup(project config.Setup, output io.Writer) (lane.Setup, error) {
	setup := settings.SetupOf(l.sprite.options.Settings, project)
	env, err := setup.Environment()
	return lane.Setup{Command: setup.Command, Env: env, Output: output}, err
}

// BakeOptions adjust [Lanes.Bake].
type BakeOptions struct {
	// DiscardOptions count only if there is an old baseline to start from.
	link.DiscardOptions
	// SetupOutput, if set, gets the end of what the setup command printed.
	SetupOutput io.Writer
}

// Bake creates the Sprite, runs the setup command in its home, gives git a neutral identity,
// and takes the checkpoint that every lane starts from. Credentials on the disk are refused.
// Baking again starts from the old baseline, which stays until the new one is safe.
func (l *Lanes) Bake(ctx context.Context, o BakeOptions) (*Discarded, error) {
	result := l.sprite.discarding(o.DiscardOptions)
	// The project's setup command needs its files, which a baseline has not.
	setup, err := l.setup(config.Setup{}, o.SetupOutput)
	if err != nil {
		return result, err
	}
	machine := fleet.SettingsOf(l.sprite.options.Settings.Sprite.Over(l.project.Sprite))
	baseline, err := l.guarded(o.DiscardOptions, result).Bake(ctx, l.sprite.name, lane.BakeOptions{Settings: machine, Setup: setup})
	result.Checkpoint = baseline.Checkpoint
	return result, err
}

// PrepareOptions describe a lane.
type PrepareOptions struct {
	link.DiscardOptions
	// Card is the task, of up to 1 MiB. It is stored unchanged beside the work directory.
	Card []byte
	// Repo, if set, is a public repository to clone in place of the workspace: owner/name on GitHub, or an HTTPS URL.
	Repo string
	// Branch is the branch of Repo to check out. Empty means its default.
	Branch string
	// SetupOutput, if set, gets the end of what the setup command printed.
	SetupOutput io.Writer
}

// Prepared is the result of [Lanes.Prepare].
type Prepared struct {
	Discarded
	// Receipt is set once the Sprite may have changed, even with an error.
	Receipt link.LaneReceipt `json:"receipt,omitzero"`
	// Seed is the copy of the local workspace, and names its link.
	Seed *seed.Result `json:"seed,omitempty"`
}

// ReadCard reads a task from a file, and refuses one that is no card before it has read it all.
func ReadCard(path string) ([]byte, error) { return lane.ReadCard(path) }

// Prepare restores the baseline, which discards the last lane. Then it fills a new work
// directory, from the workspace or from o.Repo, stores the card, and runs the setup command.
func (l *Lanes) Prepare(ctx context.Context, o PrepareOptions) (result *Prepared, err error) {
	result = &Prepared{Discarded: *l.sprite.discarding(o.DiscardOptions)}
	options := lane.PrepareOptions{Card: o.Card, Repo: o.Repo, Branch: o.Branch}
	var project config.Setup
	if o.Repo == "" {
		project = l.project.Setup
		options.Seed = func(ctx context.Context, dir string) (err error) {
			result.Seed, err = l.seed(ctx, dir)
			return err
		}
	}
	if options.Setup, err = l.setup(project, o.SetupOutput); err != nil {
		return result, err
	}
	result.Receipt, err = l.guarded(o.DiscardOptions, &result.Discarded).Prepare(ctx, l.sprite.name, options)
	result.Checkpoint = result.Receipt.Checkpoint
	return result, err
}

func (l *Lanes) seed(ctx context.Context, dir string) (*seed.Result, error) {
	o := l.sprite.options
	o.Settings.Setup, o.Settings.SetupEnv = "", nil
	work, err := seed.Join(o, "sprite://"+l.sprite.name+dir)
	if err != nil {
		return nil, err
	}
	defer work.Close()
	return seed.Seed(ctx, work, seed.Options{FilesOnly: true})
}

// Reset restores the baseline, which discards the lane.
func (l *Lanes) Reset(ctx context.Context, o link.DiscardOptions) (*Discarded, error) {
	result := l.sprite.discarding(o)
	baseline, err := l.guarded(o, result).Reset(ctx, l.sprite.name)
	result.Checkpoint = baseline.Checkpoint
	return result, err
}

// Status checks the proof, which wakes the Sprite, and lists the receipts. A failed proof is part of the result, not an error.
func (l *Lanes) Status(ctx context.Context) (link.LaneStatus, error) {
	return lane.Lanes{Sprites: l.sprite.manager}.Status(ctx, l.sprite.name)
}
