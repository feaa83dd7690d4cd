package sprites

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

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

// normalize checks the options and turns Repo into a URL.
func (o *PrepareOptions) normalize() (err error) {
	switch {
	case o.Repo == "" && o.Branch != "":
		return fault.New(fault.Usage, "bad_branch", "a branch needs a repository to clone", "add --repo, or leave out --branch")
	case badBranch.MatchString(o.Branch):
		return fault.New(fault.Usage, "bad_branch", fmt.Sprintf("%.80q is not a branch name", o.Branch), "name a branch of the repository")
	case o.Repo != "":
		if o.Repo, err = cloneURL(o.Repo); err != nil {
			return err
		}
	}
	return checkCard(o.Card)
}

// Prepare restores the baseline, which discards the last lane. Then it fills a new work
// directory, from the workspace or from o.Repo, stores the card, and runs the setup command.
func (l *Lanes) Prepare(ctx context.Context, o PrepareOptions) (*Prepared, error) {
	result := &Prepared{Discarded: *l.sprite.discarding(o.DiscardOptions)}
	var project config.Setup
	if o.Repo == "" {
		project = l.project.Setup
	}
	setup, err := l.setup(project, o.SetupOutput)
	if err := cmp.Or(err, o.normalize()); err != nil {
		return result, err
	}
	return result, l.with(ctx, o.DiscardOptions, &result.Discarded, func(s *site) (err error) {
		if err := s.clearToRestore(ctx); err != nil {
			return err
		}
		r := s.newReceipt(o)
		if err := writeRecord(r.Path, r); err != nil {
			return err
		}
		r.ExitCode, err = s.build(ctx, r, o.Card, setup, result)
		switch {
		case err == nil:
			r.State = link.LanePrepared
		case r.ExitCode != 0:
			r.State, r.ErrorCode = link.LaneSetupFailed, fault.From(err).Code
		default:
			r.State, r.ErrorCode = link.LaneInterrupted, fault.From(err).Code
		}
		r.Finished = time.Now().UTC()
		result.Receipt, result.Checkpoint = r, r.Checkpoint
		return errors.Join(err, writeRecord(r.Path, r))
	})
}

func (s *site) newReceipt(o PrepareOptions) link.LaneReceipt {
	now := time.Now().UTC()
	id := now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	return link.LaneReceipt{
		Version: formatVersion, ID: id, Sprite: s.Name, State: link.LanePreparing, Checkpoint: s.witness.Baseline.Checkpoint,
		Repo: o.Repo, Branch: o.Branch,
		WorkPath: path.Join(lanesDir, id, "work"), CardPath: path.Join(lanesDir, id, "card.md"),
		CardSHA256: fmt.Sprintf("%x", sha256.Sum256(o.Card)),
		Started:    now, Path: filepath.Join(s.dir, receiptPrefix+id+receiptSuffix),
	}
}

// build makes the lane that r describes. A failed clone or setup command also gives its exit code.
func (s *site) build(ctx context.Context, r link.LaneReceipt, card []byte, setup laneSetup, result *Prepared) (exitCode int, err error) {
	if err := s.restore(ctx); err != nil {
		return 0, err
	}
	storeCard := fmt.Sprintf("mkdir -p %s && umask 077 && cat >%[2]s && sha256sum <%[2]s", r.WorkPath, r.CardPath)
	sum, err := s.run(ctx, storeCard, card)
	if err != nil {
		return 0, err
	}
	if !strings.HasPrefix(sum, r.CardSHA256) {
		return 0, fault.Transient("lane_card_damaged", "the card did not arrive whole", "run the same command again")
	}
	if r.Repo == "" {
		result.Seed, err = s.seed(ctx, r.WorkPath)
	} else {
		_, err = s.run(ctx, cloneScript(r.Repo, r.Branch, r.WorkPath), nil)
		if exit, ok := errors.AsType[*transport.ExitError](err); ok {
			return exit.Code, fault.New(fault.Failed, "lane_clone_failed", "cannot clone "+r.Repo,
				"check that the repository is public, that the branch exists, and that the network policy allows its host").Because(err)
		}
	}
	if err != nil {
		return 0, err
	}
	return s.runSetup(ctx, setup, r.WorkPath)
}

func (s *site) seed(ctx context.Context, dir string) (*seed.Result, error) {
	o := s.sprite.options
	o.Settings.Setup, o.Settings.SetupEnv = "", nil
	work, err := seed.Join(o, "sprite://"+s.Name+dir)
	if err != nil {
		return nil, err
	}
	defer work.Close()
	return seed.Seed(ctx, work, seed.Options{FilesOnly: true})
}
