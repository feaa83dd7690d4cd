package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/manifest"
)

// Purpose says what an operation may do about a remote that is not as the link left it.
type Purpose struct {
	// Seed may fill a remote that is missing or empty.
	Seed bool
	// Sends may finish a seed that was interrupted.
	Sends bool
	// Adopt may take over a remote that is not known, with no baseline.
	Adopt bool
	// Yes accepts a remote that was emptied.
	Yes bool
	// DryRun claims nothing, and stops with [Standing.Unclaimed] where it would have to.
	DryRun bool
}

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
// settles an interrupted push, follows a restore, or refuses. It notes in result what it found.
func (s *Session) Ready(ctx context.Context, p Purpose, result *report.Draft) (Standing, error) {
	w, err := s.Greet(ctx)
	if err != nil {
		return Standing{}, err
	}
	standing := Standing{Welcome: w, Unmarked: !w.Marked}
	empty := w.Contents <= protocol.Nothing || w.Known && w.Contents == protocol.OnlyGit
	current := w.Generation == s.Baseline.Generation || slices.ContainsFunc(s.open, func(i registry.Intent) bool { return i.Generation == w.Generation })
	var past *journal.Past
	if w.Known && !current {
		if past, err = s.Baseline.At(w.Generation); err != nil {
			return standing, err
		}
	}
	known := w.Known && (current || past != nil)
	emptied := empty && len(s.Baseline.Tree.Children) > 0
	switch {
	case empty && (p.Seed && (!known || emptied) || p.Sends && (known && w.Seeding || !known && len(s.Baseline.Tree.Children) == 0 && s.Interrupted())):
		standing.Fresh, standing.Unclaimed = true, p.DryRun
		if !p.DryRun {
			err = s.restart(!known || w.Contents < protocol.OnlyGit, true)
		}
		return standing, err
	case !known && p.Adopt && w.Contents > protocol.NoRoot:
		if standing.Unclaimed = p.DryRun; !p.DryRun {
			err = s.adopt(ctx)
		}
		return standing, err
	case !known:
		return standing, s.refuseUnknown(w)
	case w.Seeding && !p.Sends && !p.Adopt:
		return standing, fault.New(fault.Refused, "seed_incomplete", "the first copy to "+s.target()+" did not finish, so what is missing there is no deletion",
			"finish it with `sow push`")
	case w.Seeding:
		return standing, s.resumeSeed(ctx, p.Sends)
	case past != nil:
		err = s.rewind(past, result)
	default:
		err = s.settleRemote()
	}
	if err == nil && empty && len(s.Baseline.Tree.Children) > 0 && !p.Yes {
		err = fault.New(fault.Refused, "remote_emptied", s.target()+" has been emptied; nothing was changed",
			"fill it again with `"+s.seedCommand()+"`, or delete the local files too with `sow pull --yes`")
	}
	return standing, err
}

func (s *Session) target() string { return quote.Name(s.Link.Target) }

func (s *Session) seedCommand() string {
	return "sow seed " + quote.Word(s.Root) + " " + quote.Word(s.Link.Target)
}

func (s *Session) refuseUnknown(w *protocol.Welcome) error {
	adopt := "keep what is there with `" + s.seedCommand() + " --adopt`, which deletes nothing and reports files that differ as conflicts"
	switch {
	case w.Contents <= protocol.Nothing:
		return fault.New(fault.Refused, "remote_missing", s.target()+" is missing or empty, and not the workspace that was seeded; nothing was changed",
			"seed it again with `"+s.seedCommand()+"`")
	case !s.Link.Stored():
		return fault.New(fault.Refused, "target_not_empty", s.target()+" is not empty; nothing was changed", "choose an empty directory, or "+adopt)
	case w.Known:
		return fault.New(fault.Refused, "remote_unknown", s.target()+" is in a state that this link has no record of; nothing was changed",
			adopt+", or fetch its work with `sow pull --adopt`")
	}
	return fault.New(fault.Refused, "remote_replaced", s.target()+" is not the workspace that was seeded; nothing was changed",
		"empty it and seed again, or "+adopt+", or fetch its work with `sow pull --adopt`")
}

// restart claims the remote, with an empty baseline. With forget, nothing that was sent to it is there any more.
func (s *Session) restart(forget, seeding bool) error {
	s.Link.SetupNonce = ""
	if forget {
		s.Link.Git, s.Link.Sent = gitsync.Memory{History: s.Link.Git.History}, nil
	}
	// The baseline goes first: once the remote is claimed, all that it lacks would read as deleted.
	if len(s.Baseline.Tree.Children) > 0 || s.Interrupted() {
		s.open = nil
		if err := s.Commit(manifest.Empty()); err != nil {
			return err
		}
	}
	return s.begin(registry.Intent{}, true, seeding)
}

// GuardRemovals refuses to remove over half of a side's files, if that is ten
// or more, or all that it has. earlier were removed a moment ago, and count too.
func (s *Session) GuardRemovals(changes []manifest.Change, earlier int, suspect bool, command, side string) error {
	const few = 10
	removed := manifest.Removals(changes)
	if removed == 0 || removed+earlier < few && !suspect {
		return nil
	}
	total := s.Baseline.Tree.Totals().Leaves + earlier
	if removed += earlier; removed*2 <= total {
		return nil
	}
	return fault.New(fault.Refused, CodeMassDeletion, fmt.Sprintf("this would delete %d of the %d %s files; nothing was changed", removed, total, side),
		"look with `sow status`, and if that is right, run `sow "+command+" --yes`")
}

// CodeMassDeletion is the fault of [Session.GuardRemovals].
const CodeMassDeletion = "mass_deletion"
