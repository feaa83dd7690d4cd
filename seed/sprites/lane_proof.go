package sprites

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/transport/sprite"
)

const (
	codeUnproven   = "lane_unproven"
	codeNoBaseline = "lane_no_baseline"
)

func baselineComment(nonce string) string { return "sow lane baseline " + nonce }

func (s *site) doubt(why string) error {
	return fault.New(fault.Refused, codeUnproven, "cannot prove that Sprite "+s.Name+" is this installation's lane Sprite: "+why,
		"bake a Sprite of another name; or save what you need from this one, destroy it and bake it again")
}

// proveBirth checks that the Sprite is the one that a bake created from here.
func (s *site) proveBirth(ctx context.Context) (sprite.Info, error) {
	info, err := s.RequireOwned(ctx)
	switch {
	case fault.Is(err, sprite.CodeNotFound):
		return info, fault.New(fault.Refused, codeNoBaseline, "Sprite "+s.Name+" does not exist", "run `sow lane bake "+s.Name+"`")
	case err == nil && (s.witness.Birth == "" || !slices.Contains(info.Labels, s.witness.Birth)):
		return info, s.doubt("no bake from here created it")
	}
	return info, err
}

// remoteState is what the Sprite's disk says, which is not to be trusted alone.
type remoteState struct{ marker, lanes string }

func (s *site) look(ctx context.Context) (remoteState, error) {
	const script = `if [ -f ` + markerPath + ` ] && [ ! -L ` + markerPath + ` ]; then head -c 100 ` + markerPath + ` | tr -d '\n'; fi
echo /
ls -A ` + lanesDir + ` 2>/dev/null | head -n 100`
	out, err := s.run(ctx, script, nil)
	marker, lanes, _ := strings.Cut(out, "/")
	return remoteState{marker, lanes}, err
}

// prove checks all of the proof, and changes nothing.
func (s *site) prove(ctx context.Context) (seen remoteState, err error) {
	baseline := s.witness.Baseline
	if baseline == nil {
		return seen, fault.New(fault.Refused, codeNoBaseline, "no baseline has been baked on Sprite "+s.Name+" from here",
			"run `sow lane bake "+s.Name+"`")
	}
	info, err := s.proveBirth(ctx)
	if err != nil {
		return seen, err
	}
	if info.ID != baseline.SpriteID {
		return seen, s.doubt("it has been replaced since the bake")
	}
	if err := s.proveCheckpoint(ctx, baseline.Nonce, baseline.Checkpoint); err != nil {
		return seen, err
	}
	if seen, err = s.look(ctx); err != nil {
		return seen, err
	}
	if seen.marker == "" || seen.marker != baseline.Nonce && seen.marker != s.witness.Pending {
		return seen, s.doubt(markerPath + " is missing or does not match the witness")
	}
	return seen, nil
}

func (s *site) proveCheckpoint(ctx context.Context, nonce, id string) error {
	found, err := s.Find(ctx, baselineComment(nonce))
	switch {
	case err != nil:
		return err
	case len(found) != 1:
		return s.doubt(fmt.Sprintf("%d checkpoints have the baseline's comment", len(found)))
	case found[0].ID != id:
		return s.doubt("the baseline's comment is not on checkpoint " + id)
	}
	return nil
}

// clearToRestore gets the proof and the user's consent.
func (s *site) clearToRestore(ctx context.Context) error {
	seen, err := s.prove(ctx)
	if err == nil {
		err = s.noteUnpushed(ctx, seen)
	}
	if err == nil {
		err = s.sprite.consent(ctx, s.terms, s.discarded, "this puts the whole disk of "+s.Name+" back to its baseline")
	}
	if err == nil && s.terms.DryRun {
		return errDryRun
	}
	return err
}

// restore brings the baseline back, and checks the disk, since the service may
// report a restore before it has happened.
func (s *site) restore(ctx context.Context) error {
	baseline := s.witness.Baseline
	if err := s.Restore(ctx, baseline.Checkpoint); err != nil {
		return err
	}
	if err := s.Apply(ctx, baseline.Policy); err != nil {
		return err
	}
	seen, err := s.look(ctx)
	if err != nil {
		return err
	}
	if seen != (remoteState{marker: baseline.Nonce}) {
		return fault.Transient("lane_restore_failed", "Sprite "+s.Name+" does not hold the baseline after its restore",
			"run the same command again")
	}
	return s.sprite.retireLinks(ctx, dropUnused)
}
