package seed

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// pushSecrets comes last, when the remote has the repository that must ignore them. With blind, the remote cannot be asked.
func (p *pusher) pushSecrets(blind bool) error {
	p.Result.Home = p.Secrets.Unlisted(p.Result.Home)
	if !blind {
		p.noteWithheldEdits()
	}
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

// noteWithheldEdits names the tracked secrets of which the remote has another version.
// A seed lists all that it withholds. A watch is spared the question to git that each batch would cost.
func (p *pusher) noteWithheldEdits() {
	if p.Result.Seeded || p.seeding || p.Automatic {
		return
	}
	var edited link.Home
	for _, c := range manifest.Diff(p.Baseline.Tree, p.local) {
		withheld := c.Old.IsLeaf() && c.New.Kind == manifest.Opaque && c.New.Why == manifest.Secret
		if withheld && p.covers(c) && p.selection.Why(c.Path, false).Verdict == ignore.Tracked {
			edited.Withheld = append(edited.Withheld, link.Path(c.Path))
		}
	}
	if paths := p.Secrets.Unlisted(edited).Withheld; len(paths) > 0 {
		first := filepath.Join(p.Host.Root, string(paths[0]))
		p.Result.Note("secret_edited", "edits to a secret stay here until they are committed: "+quote.List(paths, 8),
			"to send one as it is, run `sow link edit "+quote.Word(p.Result.Link)+" --secret "+quote.Word(first)+"`, then push again")
	}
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
