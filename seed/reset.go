package seed

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// ResetOptions adjust a [Reset].
type ResetOptions struct {
	// Paths, relative to the workspace, limit the reset to those files, and leave git alone.
	Paths []string
	// Yes allows a reset without Paths to discard work. Otherwise that is an error with the code "needs_yes", which names the work.
	Yes bool
	// DryRun reports what would change, and changes nothing.
	DryRun bool
}

// Reset makes the remote's files match the local ones, whatever it has done to them.
// Files outside the selection stay, such as ignored ones. Without Paths it also gives the
// remote the local branch, HEAD and index, and ends a merge or a rebase there.
//
// The remote keeps the files that are discarded, for pullback.Restore, and gives discarded commits a backup ref.
func Reset(ctx context.Context, l *Link, o ResetOptions) (*Result, error) {
	var only []string
	for _, name := range o.Paths {
		clean := path.Clean(name)
		if clean == "." {
			clean = ""
		} else if !manifest.ValidPath(clean) || tree.Reserved(clean) {
			return nil, fault.New(fault.Usage, "bad_path", quote.Name(name)+" is not among the workspace's files", "name a path inside it")
		}
		only = append(only, clean)
	}
	return session.Of(l).Do(ctx, session.Mode{Connect: true}, func(ctx context.Context, op *session.Operation) (err error) {
		// Naming the paths, or the work, stands in for the guard against mass deletion.
		options := Options{Yes: o.Yes || len(only) > 0, DryRun: o.DryRun}
		p := &pusher{Operation: op, Options: options, only: only, discarded: map[string]bool{}}
		op.Result.DryRun = o.DryRun
		if p.selection, err = op.Selection(ctx); err != nil {
			return err
		}
		if err := p.reset(ctx); err != nil || o.DryRun {
			return err
		}
		// A new greeting says if what was discarded is more than the remote may keep, and is to come home.
		op.Remote.Welcome = nil
		_, err = op.Remote.Greet(ctx)
		return err
	})
}

func (p *pusher) reset(ctx context.Context) error {
	if err := p.prepare(ctx); err != nil {
		return err
	}
	if p.standing.Seeding || p.standing.Unclaimed {
		return fault.New(fault.Refused, link.CodeSeedIncomplete, "the first copy did not finish, so there is nothing to reset",
			"finish it with `sow push`")
	}
	work, err := p.remoteWork(ctx)
	if err != nil {
		return err
	}
	git, err := p.Git(ctx, p.selection)
	if err != nil {
		return err
	}
	if len(p.only) > 0 {
		err = p.checkNamed(work)
	} else if err = p.guardSecrets(ctx, git); err == nil {
		err = p.confirmReset(ctx, git, work)
	}
	if err != nil {
		return err
	}
	if p.DryRun {
		return p.previewReset(work)
	}
	if len(p.only) > 0 {
		p.git = new(gitsync.Push)
		return p.resetFiles(ctx, work)
	}
	if err := p.resetHistory(ctx, git); err != nil {
		return err
	}
	if err := p.resetFiles(ctx, work); err != nil {
		return err
	}
	return p.moveRefs(git)
}

// covers reports whether the push is to make a change: one at its paths, or to a directory above them.
func (p *pusher) covers(c manifest.Change) bool {
	return len(p.only) == 0 || slices.ContainsFunc(p.only, func(named string) bool {
		return manifest.Within(c.Path, named) || manifest.Within(named, c.Path) && (c.MakesDir() || c.RemovesDir())
	})
}

// remoteWork returns the remote's changes since the baseline that the reset is about.
func (p *pusher) remoteWork(ctx context.Context) ([]manifest.Change, error) {
	remote, err := p.RemoteTree(ctx, p.selection)
	if err != nil {
		return nil, err
	}
	changes := manifest.Diff(p.Baseline.Tree, remote)
	p.remoteSecrets = p.withheldAmong(changes)
	here, there := p.LocalAbsences(changes), p.RemoteAbsences()
	work := manifest.Without(changes, func(c manifest.Change) bool {
		onNeitherSide := here.Cover(c.Path) && there.Cover(c.Path) && c.New.Kind == manifest.Absent
		away := p.Ledger.Unmounted(c.Path) || onNeitherSide
		if !p.covers(c) || tree.Reserved(c.Path) || away || !p.selection.Selects(c.Path, decide.IsDir(c)) {
			return true
		}
		if c.New.Kind == manifest.Opaque {
			p.Result.Opaque(c.Path, c.New, "on the remote")
		}
		return c.New.Kind == manifest.Opaque
	})
	return work, cmp.Or(p.selection.Err(), p.needCheckedOut(work, here))
}

// needCheckedOut refuses work in what this side has not checked out, since there is no file here to put in its place.
func (p *pusher) needCheckedOut(work []manifest.Change, absences gitsync.Absences) error {
	for _, c := range work {
		if absence, ok := absences.Over(c.Path); ok && (c.Old.IsLeaf() || c.New.IsLeaf()) {
			return fault.New(fault.Refused, link.NoteNotCheckedOut,
				absence.String()+", so the remote's "+quote.Name(c.Path)+" cannot be reset",
				absence.Remedy(p.Host.Root)+", then run the same command again")
		}
	}
	return nil
}

// withheldAmong returns the secrets that the remote has made or edited, and that no sync carries.
func (p *pusher) withheldAmong(changes []manifest.Change) (paths []string) {
	for _, c := range changes {
		sent := slices.ContainsFunc(p.Link.Settings.Secrets, func(s link.Secret) bool { return s.Remote == c.Path })
		if c.New.IsLeaf() && !sent && p.selection.IsSecret(c.Path) && !p.selection.Selects(c.Path, false) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// checkNamed refuses a path that neither side has, or that is not carried.
func (p *pusher) checkNamed(work []manifest.Change) error {
	for _, named := range p.only {
		_, changed := manifest.Search(work, named)
		here := p.local.At(named).Kind
		deletedHere := here == manifest.Absent && p.Baseline.Tree.Find(named) != nil
		if named == "" || changed || deletedHere || here != manifest.Opaque && here != manifest.Absent {
			continue
		}
		return fault.New(fault.Failed, link.CodeNoMatch,
			"neither side has "+quote.Name(named)+" among the files that sow carries; nothing was changed",
			"`sow status --why "+quote.Operand(named)+"` says whether a rule leaves it out")
	}
	return nil
}

// confirmReset names the work that a whole reset discards, and refuses to without Yes.
func (p *pusher) confirmReset(ctx context.Context, git *gitsync.Link, work []manifest.Change) error {
	discarded, left, err := git.Discardable(ctx)
	if err != nil {
		return err
	}
	if files := p.describeFiles(work); files != "" {
		discarded = append(discarded, files)
	}
	switch summary := english.WordSeries(discarded, "and"); {
	case summary == "":
	case p.DryRun:
		p.Result.Note(link.NoteDiscarded, "this would discard the remote's work: "+summary, "")
	case !p.Yes:
		return fault.New(fault.Refused, link.CodeNeedsYes, "this would discard the remote's work: "+summary+"; nothing was changed",
			"look at it with `sow diff`, and if that is right, run the same command with --yes")
	default:
		p.Result.Note(link.NoteDiscarded, "discarded the remote's work: "+summary, "")
	}
	if len(p.remoteSecrets) > 0 {
		left = append(left, countAndName(p.remoteSecrets, "withheld file"))
	}
	if len(left) > 0 {
		p.Result.Note("reset_leaves", "a reset leaves the remote's "+english.WordSeries(left, "and"), "")
	}
	return nil
}

// describeFiles counts and names the files in work that differ from the local ones. It returns "" if none does.
func (p *pusher) describeFiles(work []manifest.Change) string {
	var paths []string
	for _, c := range work {
		if (c.Old.IsLeaf() || c.New.IsLeaf()) && !p.local.At(c.Path).Same(c.New) {
			paths = append(paths, c.Path)
		}
	}
	if len(paths) == 0 {
		return ""
	}
	return countAndName(paths, "changed file")
}

func countAndName(paths []string, noun string) string {
	const few = 10
	return quote.Count(len(paths), noun, noun+"s") + " (" + quote.List(paths, few) + ")"
}

func (p *pusher) previewReset(work []manifest.Change) error {
	changes := manifest.Diff(manifest.Apply(p.Baseline.Tree, work), p.local)
	absences := p.LocalAbsences(changes)
	changes = manifest.Without(changes, func(c manifest.Change) bool {
		frozen := absences.Cover(c.Path) || c.New.Kind == manifest.Absent && !p.selection.Selects(c.Path, c.Old.Kind == manifest.Dir)
		return frozen || c.New.Kind == manifest.Opaque || !p.covers(c)
	})
	p.Result.Record(changes, nil)
	return p.selection.Err()
}

// resetHistory takes the remote's git back to what both sides had, and sends what this side has made since.
func (p *pusher) resetHistory(ctx context.Context, git *gitsync.Link) error {
	notes, err := git.Rewind(ctx)
	p.Result.GitNotes(notes)
	if err == nil {
		err = p.KeepGit(git)
	}
	if err != nil {
		return err
	}
	// A fork is level with this side for this one push.
	git.Fork, p.carried = false, true
	// What the remote has not checked out is sent again.
	git.RemoteAbsences = nil
	if p.git, err = git.Push(ctx, gitsync.PushOptions{}); err != nil {
		return err
	}
	return p.KeepGit(git)
}

// resetFiles takes the remote's versions into the baseline, so that the local ones go over them as in any push.
func (p *pusher) resetFiles(ctx context.Context, work []manifest.Change) error {
	// The remote's ignore rules may hide more of its work, which shows once they are reset. Each round uncovers a level.
	const rounds = 4
	for round := 1; ; round++ {
		for _, c := range work {
			p.discarded[c.Path] = true
		}
		err := p.Ledger.Advance(work)
		if err == nil {
			err = p.sendFiles(ctx)
		}
		if err != nil {
			return err
		}
		if round == rounds || !slices.ContainsFunc(work, func(c manifest.Change) bool { return hold.IsGitIgnore(c.Path) }) {
			break
		}
		if work, err = p.remoteWork(ctx); err != nil {
			return err
		}
	}
	if err := p.sendCommitted(ctx); err != nil {
		return err
	}
	// A directory above the named paths stays, as it should, if it holds others.
	p.Result.Problems = slices.DeleteFunc(p.Result.Problems, func(problem link.Problem) bool {
		return problem.Cause == link.Kept && !p.covers(manifest.Change{Path: string(problem.Path)})
	})
	p.log()
	if p.entry != nil && slices.ContainsFunc(p.entry.Displaced, func(c manifest.Change) bool { return p.discarded[c.Path] }) {
		whole := "."
		if len(p.only) == 1 {
			whole = cmp.Or(p.only[0], whole)
		}
		p.Result.Note("kept", "the files that were discarded are kept", "`"+p.RestoreCommand(whole, p.entry)+"` brings them here")
	}
	return nil
}
