package pullback

import (
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// UndoOptions adjust an undo.
type UndoOptions struct {
	// DryRun reports what would be restored, and changes nothing.
	DryRun bool
}

// Undo takes back the last pull, resolve or restore that changed something: contents,
// modes, deletions and the git branch. A path that was edited since stays, unless
// it is a conflict of a merge that this abandons; then its last version is kept. The
// baseline goes back too, so the remote's work is not pushed over, and can be
// pulled again. It needs no connection, unless a push was interrupted.
func Undo(ctx context.Context, l *Link, o UndoOptions) (*Result, error) {
	return start(ctx, l, Options{DryRun: o.DryRun}, session.Mode{}, (*puller).undo)
}

func (p *puller) undo(ctx context.Context) error {
	all, err := p.Undo.All()
	if err != nil {
		return err
	}
	slices.Reverse(all)
	at := slices.IndexFunc(all, (*undo.Operation).Undoable)
	if at < 0 {
		return fault.New(fault.Failed, "nothing_to_undo", "no pull of the link "+p.Link.Name+" is left to undo",
			"`sow log` lists what was done")
	}
	last := all[at]
	if err := gitsync.NeedRevertible(ctx, p.Host.Root, last.Git); err != nil {
		return err
	}
	if p.Ledger.Interrupted() && !p.DryRun {
		// The baseline is about to go back for these paths, whatever became of the push.
		if err := p.Ledger.RecoverRemote(ctx, p.Result); err != nil {
			return err
		}
	}
	e, err := p.reversal(ctx, last)
	if err != nil || p.DryRun {
		p.Result.Record(e.writes, nil)
		return err
	}
	p.pending.Undone = append(p.pending.Undone, manifest.Paths(e.baseline)...)
	slices.SortFunc(p.pending.Undone, manifest.ComparePaths)
	p.pending.Undone = slices.Compact(p.pending.Undone)
	if err := p.pending.Save(); err != nil {
		return err
	}
	operation, err := p.Undo.Start("undo")
	if err != nil {
		return err
	}
	if err := p.apply(ctx, e, operation); err != nil {
		return err
	}
	notes, err := gitsync.Revert(ctx, p.Host.Root, &p.Link.Git, last.Git)
	p.Result.GitNotes(notes)
	if err != nil {
		return err
	}
	if err := p.Link.Save(); err != nil {
		return err
	}
	if len(notes) == 0 && (last.Git.Joins() || p.Link.Settings.Fork) {
		p.Result.Note(link.CodeMergeUndone, "the remote keeps its work", "take it again with `sow pull --merge`")
	}
	p.nameCopies(last)
	if last.Kind == "restore" {
		p.Result.Note(link.NoteRestoreUndone, "that took back a restore, whose versions are still kept", "")
	}
	// An operation whose files could not all be written stays, to be undone again.
	last.Undone = !slices.ContainsFunc(p.Result.Problems, func(problem link.Problem) bool { return problem.Cause == link.Unwritable })
	return p.Undo.Put(last, true)
}

// reversal returns the edit that takes an operation back, as far as its paths are untouched since.
func (p *puller) reversal(ctx context.Context, last *undo.Operation) (edit, error) {
	e := edit{source: undo.Source{Log: p.Undo, Operation: last}, attrs: map[string]delta.Attrs{}}
	local, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, manifest.Paths(last.Writes))
	if err != nil {
		return e, err
	}
	reversed := make([]manifest.Change, len(last.Writes))
	for i, c := range last.Writes {
		reversed[i] = c.Reverse()
		if last.Perms[i] != 0 && c.Old.Kind != manifest.Symlink {
			e.attrs[c.Path] = delta.Attrs{HasPerm: true, Perm: last.Perms[i]}
		}
	}
	abandoned, err := gitsync.Abandoning(ctx, p.Host.Root, last.Git)
	if err != nil {
		return e, err
	}
	for _, path := range abandoned {
		if at, ok := manifest.Search(reversed, path); ok && (local.At(path).IsLeaf() || local.At(path).Kind == manifest.Absent) {
			reversed[at].Old = local.At(path)
		}
	}
	edited, done := map[string]bool{}, map[string]bool{}
	for _, s := range manifest.Plan(reversed, local) {
		done[s.Path] = s.Action == manifest.Agree
		if s.Action == manifest.Clash && !tree.Halfway(s.Change, s.Have) || s.Action == manifest.Skip {
			edited[s.Path] = true
			p.Result.Problem(s.Path, link.Edited, "")
		}
	}
	isEdited := func(c manifest.Change) bool { return edited[c.Path] }
	e.writes = slices.DeleteFunc(manifest.Without(reversed, isEdited), func(c manifest.Change) bool { return done[c.Path] })
	for _, c := range last.Baseline {
		// Where nothing was written, the baseline goes back only if it has not moved on.
		_, written := manifest.Search(last.Writes, c.Path)
		if written || (last.Kind == "resolve" || last.Git.Joins()) && p.Baseline.Tree.At(c.Path).Same(c.New) {
			e.baseline = append(e.baseline, c.Reverse())
		}
	}
	e.baseline = manifest.Without(e.baseline, isEdited)
	// A directory that stays in the baseline keeps what was added to it since.
	e.baseline = slices.DeleteFunc(e.baseline, func(c manifest.Change) bool {
		return c.RemovesDir() && c.New.Kind == manifest.Absent && p.gained(c.Path, last)
	})
	return e, nil
}

// gained reports whether the baseline has anything below dir that an operation did not put there.
func (p *puller) gained(dir string, operation *undo.Operation) bool {
	for path := range p.Baseline.Tree.Find(dir).All() {
		if _, own := manifest.Search(operation.Baseline, dir+"/"+path); !own {
			return true
		}
	}
	return false
}

// nameCopies says where the versions are that an undo could not put in place.
func (p *puller) nameCopies(last *undo.Operation) {
	renamedTo := map[string]string{}
	for to, from := range manifest.Renames(last.Writes) {
		renamedTo[from] = to
	}
	for i := range p.Result.Problems {
		problem := &p.Result.Problems[i]
		at, written := manifest.Search(last.Writes, string(problem.Path))
		if !written {
			continue
		}
		switch earlier := last.Writes[at].Reverse(); {
		case problem.Cause == link.Edited && p.Undo.Has(last, earlier):
			problem.Detail = "its earlier version is in " + quote.Name(p.Undo.File(last, earlier))
		case problem.Cause == link.Unreadable && renamedTo[earlier.Path] != "":
			problem.Cause, problem.Detail = link.Edited, "it was renamed to "+quote.Name(renamedTo[earlier.Path])+", which has changed since"
		}
	}
	for _, c := range last.Saved {
		p.Result.Note("saved_copy", "the remote's version of "+quote.Name(c.Path)+" is in "+quote.Name(p.Undo.File(last, c)), "")
	}
}

// Operation is one entry of a link's log.
type Operation struct {
	// Number counts the link's operations from 1, and stays as older ones expire. See [RestoreOptions].
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	// Kind is "seed", "push", "pull", "resolve", "undo", "restore", "reset" or "write"; "rescue" for saving a write
	// to a file that had been displaced; or "archive" for saving versions that only the remote had kept.
	Kind string `json:"kind"`
	Counts
	// Undoable means that its undo data is kept, and Undone that it was taken back.
	Undoable bool `json:"undoable"`
	Undone   bool `json:"undone"`
	// Saved has the files that it keeps.
	Saved []SavedFile `json:"saved,omitempty"`
	// Displaced has the files that it replaced or removed on the remote.
	Displaced []Path `json:"displaced,omitempty"`
}

// SavedFile is a version that an operation replaced, removed or passed over.
type SavedFile struct {
	Path Path `json:"path"`
	// File is where the content is.
	File Path `json:"file"`
}

// Log returns the operations that changed something, newest first.
func Log(l *Link) ([]Operation, error) {
	log := undo.Open(session.Of(l).Host.LinkDir(l.Name()))
	all, err := log.All()
	operations := make([]Operation, 0, len(all))
	for _, o := range slices.Backward(all) {
		entry := Operation{Number: o.Number, Time: time.Unix(0, o.ID), Kind: o.Kind, Counts: o.Counts, Undoable: o.Undoable(), Undone: o.Undone}
		for _, version := range o.Kept() {
			if log.Has(o, version) {
				entry.Saved = append(entry.Saved, SavedFile{Path: Path(version.Path), File: Path(log.File(o, version))})
			}
		}
		for _, c := range o.Displaced {
			if c.Old.IsLeaf() {
				entry.Displaced = append(entry.Displaced, Path(c.Path))
			}
		}
		operations = append(operations, entry)
	}
	return operations, fault.Typed(err)
}
