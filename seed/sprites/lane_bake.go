package sprites

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	fleet "github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport/sprite"
)

//go:embed credentials.sh
var findCredentials string

const neutralGit = `git config --global --replace-all user.name 'sow lane' &&
git config --global --replace-all user.email lane@sow.invalid`

// keptData is where the agent keeps the versions that pushes displaced, which no lane must inherit.
const keptData = `"${XDG_STATE_HOME:-$HOME/.local/state}"/sow/remote/links/*/kept`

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
// The policy is applied again after every restore, and a part that a later bake leaves out stays as it was.
func (l *Lanes) Bake(ctx context.Context, o BakeOptions) (*Discarded, error) {
	result := l.sprite.discarding(o.DiscardOptions)
	machine := fleet.SettingsOf(l.sprite.options.Settings.Sprite.Over(l.project.Sprite))
	// The project's setup command needs its files, which a baseline has not.
	setup, err := l.setup(config.Setup{}, o.SetupOutput)
	if err := cmp.Or(err, machine.Validate()); err != nil {
		return result, err
	}
	return result, l.with(ctx, o.DiscardOptions, result, func(s *site) error {
		if err := s.bake(ctx, machine, setup); err != nil {
			return err
		}
		result.Checkpoint = s.witness.Baseline.Checkpoint
		return s.deleteRetired(ctx)
	})
}

func (s *site) bake(ctx context.Context, machine fleet.Settings, setup laneSetup) error {
	info, err := s.startClean(ctx, machine)
	if err != nil {
		return err
	}
	if s.terms.DryRun {
		return errDryRun
	}
	next := baked{Nonce: rand.Text(), SpriteID: info.ID, Policy: machine.Policy}
	if old := s.witness.Baseline; old != nil {
		next.Policy.Network = cmp.Or(next.Policy.Network, old.Policy.Network)
		next.Policy.Privileges = cmp.Or(next.Policy.Privileges, old.Policy.Privileges)
	}
	if err := s.Apply(ctx, next.Policy); err != nil {
		return err
	}
	// A nonce is never used twice, so a checkpoint that an interrupted bake left cannot pass for this one's.
	if s.witness.Pending != "" {
		s.witness.Retired = append(s.witness.Retired, s.witness.Pending)
	}
	s.witness.Pending = next.Nonce
	if err := s.saveWitness(); err != nil {
		return err
	}
	if err := s.furnish(ctx, setup, next.Nonce); err != nil {
		return err
	}
	checkpoint, err := s.Checkpoint(ctx, baselineComment(next.Nonce))
	if err != nil {
		return err
	}
	if err := s.proveCheckpoint(ctx, next.Nonce, checkpoint.ID); err != nil {
		return err
	}
	if old := s.witness.Baseline; old != nil {
		s.witness.Retired = append(s.witness.Retired, old.Nonce)
	}
	next.LaneBaseline = link.LaneBaseline{Checkpoint: checkpoint.ID, Baked: time.Now().UTC()}
	s.witness.Baseline, s.witness.Pending = &next, ""
	return s.saveWitness()
}

// startClean leaves a Sprite that no lane has touched: a new one, or the old baseline.
func (s *site) startClean(ctx context.Context, settings fleet.Settings) (sprite.Info, error) {
	info, err := s.client.Get(ctx, s.Name)
	switch {
	case fault.Is(err, sprite.CodeNotFound) && s.terms.DryRun:
		return info, errDryRun
	case fault.Is(err, sprite.CodeNotFound):
		s.witness = witness{Birth: fleet.Label + "-lane-" + strings.ToLower(rand.Text())}
		if err := s.saveWitness(); err != nil {
			return info, err
		}
		settings.Labels = append(slices.Clone(settings.Labels), s.witness.Birth)
		if _, err := s.Ensure(ctx, settings); err != nil {
			return info, err
		}
	case err != nil:
		return info, err
	case s.witness.Baseline != nil:
		if err := s.clearToRestore(ctx); err != nil {
			return info, err
		}
		return info, s.restore(ctx)
	}
	return s.proveBirth(ctx)
}

// furnish makes the disk ready for its checkpoint.
func (s *site) furnish(ctx context.Context, setup laneSetup, nonce string) error {
	if _, err := s.runSetup(ctx, setup, sprite.Home); err != nil {
		return err
	}
	found, err := s.run(ctx, findCredentials, nil)
	if err != nil {
		return err
	}
	if found != "" {
		return fault.New(fault.Refused, "lane_credentials",
			fmt.Sprintf("every lane would inherit these credentials from Sprite %s: %.2000s", s.Name, strings.ReplaceAll(found, "\n", ", ")),
			"remove them from the Sprite and from the setup command, then bake again")
	}
	_, err = s.run(ctx, fmt.Sprintf("%s && rm -rf %s %s && cat >%[4]s.new && mv -T %[4]s.new %[4]s",
		neutralGit, lanesDir, keptData, markerPath), []byte(nonce+"\n"))
	return err
}

func (s *site) deleteRetired(ctx context.Context) error {
	if len(s.witness.Retired) == 0 {
		return nil
	}
	checkpoints, err := s.client.Checkpoints(ctx, s.Name)
	if err != nil {
		return err
	}
	var kept []string
	for _, cp := range checkpoints {
		i := slices.IndexFunc(s.witness.Retired, func(nonce string) bool { return cp.Comment == baselineComment(nonce) })
		if i < 0 {
			continue
		}
		switch err := s.client.DeleteCheckpoint(ctx, s.Name, cp.ID); {
		case fault.Is(err, sprite.CodeConflict):
			kept = append(kept, s.witness.Retired[i]) // Still active; the next bake tries again.
		case err != nil && !fault.Is(err, sprite.CodeNotFound):
			return err
		}
	}
	s.witness.Retired = kept
	return s.saveWitness()
}
