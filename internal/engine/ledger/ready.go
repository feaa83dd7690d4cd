package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/manifest"
)

// Standing is the remote's state once the baseline can be trusted.
type Standing struct {
	// Welcome is kept up to date as the operation goes on.
	*protocol.Welcome
	// Fresh means that the remote has no files, and the baseline none.
	Fresh bool
	// Unmarked means that the remote's marker was gone, so that it may be another tree in the same directory.
	Unmarked bool
	// Unclaimed means that a dry run met a remote that a real one would start afresh with.
	Unclaimed bool
}

// Ready greets the remote and makes the baseline one that describes it: it
// finishes with an interrupted push, follows a restore, or refuses. It notes in result what it found.
func (l *Ledger) Ready(ctx context.Context, p guard.Purpose, result *report.Draft) (Standing, error) {
	standing, err := l.readyRemote(ctx, p, result)
	if err == nil && !standing.Unclaimed {
		err = l.checkPlaces(ctx, p, result)
	}
	return standing, err
}

func (l *Ledger) readyRemote(ctx context.Context, p guard.Purpose, result *report.Draft) (Standing, error) {
	w, err := l.Remote.Greet(ctx)
	if err != nil {
		return Standing{}, err
	}
	l.Link.Platform = cmp.Or(l.Remote.Platform(), l.Link.Platform)
	standing := Standing{Welcome: w, Unmarked: !w.Marked}
	facts, past, err := l.facts(w)
	if err != nil {
		return standing, err
	}
	ends := guard.Ends{Root: l.Link.Root, Target: l.Link.Target}
	action := guard.Decide(facts, p)
	standing.Fresh = action == guard.Fill
	standing.Unclaimed = p.DryRun && (action == guard.Fill || action == guard.Adopt)
	if standing.Unclaimed {
		return standing, nil
	}
	switch action {
	case guard.Fill:
		return standing, l.fill(facts)
	case guard.Adopt:
		return standing, l.Adopt(ctx, result)
	case guard.ResumeSeed:
		return standing, l.resumeSeed(ctx, p.Sends)
	case guard.Rewind:
		err = l.rewind(past, result)
	case guard.Proceed:
		err = l.recoverPush()
	default:
		err = ends.Refusal(action)
	}
	// The baseline may have changed just now.
	facts.HasFiles = l.hasFiles()
	if err == nil && facts.Emptied() && !p.Yes {
		err = ends.Emptied()
	}
	return standing, err
}

func (l *Ledger) hasFiles() bool { return len(l.Baseline.Tree.Children) > 0 }

// facts returns what the guard needs to know, and for a remote that was restored, the baseline of that time.
func (l *Ledger) facts(w *protocol.Welcome) (facts guard.Facts, past *journal.Past, err error) {
	facts = guard.Facts{
		Contents: w.Contents, Seeding: w.Seeding,
		Stored: l.Link.Stored(), HasFiles: l.hasFiles(), Interrupted: l.Interrupted(),
	}
	intended := slices.ContainsFunc(l.open, func(i registry.Intent) bool { return i.Generation == w.Generation })
	switch {
	case !w.Known:
		facts.Lineage = guard.Unmarked
	case w.Generation == l.Baseline.Generation || intended:
		facts.Lineage = guard.Current
	default:
		facts.Lineage = guard.Foreign
		if past, err = l.Baseline.At(w.Generation); past != nil {
			facts.Lineage = guard.Earlier
		}
	}
	return facts, past, err
}

// fill claims an empty remote for a first copy.
func (l *Ledger) fill(f guard.Facts) error {
	if !f.Known() || f.Contents != protocol.OnlyGit {
		l.forgetRemote()
	}
	return l.restart(protocol.Begin{Claim: true, Seeding: true})
}

// forgetRemote takes it that no commit or secret that was sent is there any more.
func (l *Ledger) forgetRemote() {
	l.Link.Git = gitsync.Memory{History: l.Link.Git.History}
	l.Link.Sent = nil
}

// restart claims the remote, with an empty baseline.
func (l *Ledger) restart(claim protocol.Begin) error {
	l.Link.SetupNonce = ""
	// The baseline goes first: once the remote is claimed, all that it lacks would read as deleted.
	if l.hasFiles() || l.Interrupted() {
		l.open = nil
		if err := l.Commit(manifest.Empty()); err != nil {
			return err
		}
	}
	return l.begin(registry.Intent{}, claim)
}
