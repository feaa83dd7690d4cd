// Package lane makes reproducible handoffs on a Sprite: a clean baseline is
// baked once, and each lane starts from a restore of it.
//
// A restore destroys a disk, so it needs proof that the Sprite is the one that
// was baked: the ownership labels, and one random nonce in the local witness, in
// a marker on the Sprite, and in the comment of exactly one checkpoint. Any doubt
// is a refusal.
package lane

import (
	"context"
	"errors"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport/sprite"
)

// Codes of the errors that callers may want to tell apart.
const (
	CodeUnproven    = "lane_unproven"
	CodeNoBaseline  = "lane_no_baseline"
	CodeCredentials = "lane_credentials"
	CodeSetupFailed = "lane_setup_failed"
)

const (
	lanesDir   = sprite.Home + "/lanes"
	markerPath = sprite.Home + "/.sow-lane"
)

// Lanes runs lane commands. Each holds the Sprite's lock throughout, so its
// callbacks must not take that lock.
type Lanes struct {
	Sprites *sprites.Manager
	// Confirm, if set, is called after the proof and before anything changes, by a
	// command that will restore the Sprite. Its error stops the command.
	Confirm func(ctx context.Context, unpushed []link.Unpulled) error
	// Restored, if set, is called once a restore has discarded the lanes.
	Restored func(ctx context.Context) error
	// Preview ends each command, with no result, where it would make its first change.
	Preview bool
}

var errPreview = errors.New("only a preview")

// site is a locked Sprite and what is known of it here.
type site struct {
	*sprites.Held
	lanes   Lanes
	client  *sprite.Client
	dir     string
	witness witness
}

func (l Lanes) open(held *sprites.Held) (*site, error) {
	s := &site{Held: held, lanes: l, client: l.Sprites.Client, dir: l.Sprites.Dir(held.Name)}
	if err := s.loadWitness(); err != nil {
		return nil, err
	}
	return s, s.settleReceipts()
}

// with runs step on the named Sprite under its lock.
func (l Lanes) with(ctx context.Context, name string, step func(*site) error) error {
	held, err := l.Sprites.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer held.Unlock()
	s, err := l.open(held)
	if err == nil {
		err = step(s)
	}
	if errors.Is(err, errPreview) {
		return nil
	}
	return fault.Typed(err)
}

func (s *site) run(ctx context.Context, script string, stdin []byte) (string, error) {
	out, err := s.client.Run(ctx, s.Name, script, stdin)
	return strings.TrimSpace(string(out)), err
}

// Reset returns the Sprite to its baseline, discarding every lane on it.
func (l Lanes) Reset(ctx context.Context, name string) (baseline link.LaneBaseline, err error) {
	err = l.with(ctx, name, func(s *site) error {
		if err := s.clearToRestore(ctx); err != nil {
			return err
		}
		baseline = s.witness.Baseline.LaneBaseline
		return s.restore(ctx)
	})
	return baseline, err
}

// Status checks the proof, which wakes the Sprite, and changes nothing on it.
// A failed proof is part of the result, not an error.
func (l Lanes) Status(ctx context.Context, name string) (_ link.LaneStatus, err error) {
	defer func() { err = fault.Typed(err) }()
	status := link.LaneStatus{Sprite: name}
	held, err := l.Sprites.TryLock(name)
	if fault.Is(err, sprites.CodeBusy) {
		status.Busy = true
		status.Receipts, err = readReceipts(l.Sprites.Dir(name))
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
