package lane

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

// PrepareOptions describes a lane.
type PrepareOptions struct {
	// Card is the task, which is stored unchanged beside the work directory.
	Card []byte
	// Repo, if set, is a public repository to clone: owner/name on GitHub, or an HTTPS URL.
	Repo string
	// Branch is the branch of Repo to check out. Empty means its default.
	Branch string
	// Seed copies the local workspace into an empty remote directory. It is needed without Repo.
	Seed func(ctx context.Context, remoteDir string) error
	// Setup, if set, runs last, in the work directory.
	Setup Setup
}

// normalize checks the options and turns Repo into a URL.
func (o *PrepareOptions) normalize() (err error) {
	switch {
	case o.Repo == "" && o.Branch != "":
		return fault.New(fault.Usage, "bad_branch", "a branch needs a repository to clone", "add --repo, or leave out --branch")
	case o.Repo == "" && o.Seed == nil:
		return fault.New(fault.Usage, "lane_no_source", "a lane needs a workspace or a repository", "run it in a workspace, or add --repo")
	case badBranch.MatchString(o.Branch):
		return fault.New(fault.Usage, "bad_branch", fmt.Sprintf("%.80q is not a branch name", o.Branch), "name a branch of the repository")
	case o.Repo != "":
		if o.Repo, err = cloneURL(o.Repo); err != nil {
			return err
		}
	}
	return checkCard(o.Card)
}

// Prepare restores the baseline and makes a new lane on it. Once the Sprite may
// have changed there is a receipt, which is returned with any error too.
func (l Lanes) Prepare(ctx context.Context, name string, opts PrepareOptions) (receipt link.LaneReceipt, err error) {
	if err := opts.normalize(); err != nil {
		return receipt, err
	}
	err = l.with(ctx, name, func(s *site) error {
		if err := s.clearToRestore(ctx); err != nil {
			return err
		}
		r := s.newReceipt(opts)
		if err := writeRecord(r.Path, r); err != nil {
			return err
		}
		var err error
		r.ExitCode, err = s.build(ctx, r, opts)
		switch {
		case err == nil:
			r.State = link.LanePrepared
		case r.ExitCode != 0:
			r.State, r.ErrorCode = link.LaneSetupFailed, fault.From(err).Code
		default:
			r.State, r.ErrorCode = link.LaneInterrupted, fault.From(err).Code
		}
		r.Finished = time.Now().UTC()
		receipt = r
		return errors.Join(err, writeRecord(r.Path, r))
	})
	return receipt, err
}

func (s *site) newReceipt(opts PrepareOptions) link.LaneReceipt {
	now := time.Now().UTC()
	id := now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	return link.LaneReceipt{
		Version: formatVersion, ID: id, Sprite: s.Name, State: link.LanePreparing, Checkpoint: s.witness.Baseline.Checkpoint,
		Repo: opts.Repo, Branch: opts.Branch,
		WorkPath: path.Join(lanesDir, id, "work"), CardPath: path.Join(lanesDir, id, "card.md"),
		CardSHA256: fmt.Sprintf("%x", sha256.Sum256(opts.Card)),
		Started:    now, Path: filepath.Join(s.dir, receiptPrefix+id+receiptSuffix),
	}
}

// build makes the lane. A failed clone or setup command also gives its exit code.
func (s *site) build(ctx context.Context, r link.LaneReceipt, opts PrepareOptions) (exitCode int, err error) {
	if err := s.restore(ctx); err != nil {
		return 0, err
	}
	storeCard := fmt.Sprintf("mkdir -p %s && umask 077 && cat >%[2]s && sha256sum <%[2]s", r.WorkPath, r.CardPath)
	sum, err := s.run(ctx, storeCard, opts.Card)
	if err != nil {
		return 0, err
	}
	if !strings.HasPrefix(sum, r.CardSHA256) {
		return 0, fault.Transient("lane_card_damaged", "the card did not arrive whole", "run the same command again")
	}
	if opts.Repo == "" {
		err = opts.Seed(ctx, r.WorkPath)
	} else {
		_, err = s.run(ctx, cloneScript(opts.Repo, opts.Branch, r.WorkPath), nil)
		if exit, ok := errors.AsType[*transport.ExitError](err); ok {
			return exit.Code, fault.New(fault.Failed, "lane_clone_failed", "cannot clone "+opts.Repo,
				"check that the repository is public, that the branch exists, and that the network policy allows its host").Because(err)
		}
	}
	if err != nil {
		return 0, err
	}
	return s.runSetup(ctx, opts.Setup, r.WorkPath)
}
