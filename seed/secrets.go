package seed

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/manifest"
)

// pushSecrets comes last, when the remote has the repository that must ignore them. With blind, the remote cannot be asked.
func (p *pusher) pushSecrets(blind bool) error {
	p.Result.Home = p.Secrets.Unlisted(p.Result.Home)
	switch {
	case p.holdSecrets:
		return nil
	case blind:
		p.Secrets.Guess(p.Result, true)
		return nil
	case p.DryRun:
		return p.Secrets.Preview(p.Result)
	}
	return p.Secrets.Send(p.Result)
}

// guardSecrets refuses to carry a secret that git tracks. Only an explicit history would: it goes as it is, whatever the selection.
func (p *pusher) guardSecrets(ctx context.Context, git *gitsync.Link) error {
	if p.Link.Git.History == gitsync.HistoryDefault || !git.Check().Push {
		return nil
	}
	for _, secret := range p.Link.Settings.Secrets {
		path, err := filepath.Rel(p.Host.Root, secret.Local)
		if err != nil || !filepath.IsLocal(path) || p.selection.HasStandIn(path) {
			continue
		}
		// Outside a repository this fails, and nothing is tracked.
		tracked, _ := gitcmd.Output(ctx, filepath.Dir(secret.Local), "--literal-pathspecs", "ls-files", "--", filepath.Base(secret.Local))
		if len(tracked) > 0 {
			return fault.New(fault.Refused, "secret_tracked",
				"git tracks the secret "+quote.Name(secret.Local)+", so --history would put it in the remote's repository; nothing was sent",
				"run `git rm --cached "+quote.Shell(secret.Local)+"`; if it was committed, pass --history none")
		}
	}
	return nil
}

// moves is manifest.Moves, but for pushes in which a moved directory would take a secret along, to a path that no rule hides.
func (p *pusher) moves(base *manifest.Node, changes []manifest.Change) (moves []manifest.Move, rest []manifest.Change) {
	moves, rest = manifest.Moves(base, changes)
	for _, secret := range p.Link.Settings.Secrets {
		if slices.ContainsFunc(moves, func(m manifest.Move) bool { return manifest.Within(secret.Remote, m.From) }) {
			return nil, changes
		}
	}
	return moves, rest
}
