package watch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

const (
	// retryPaths is how long a path that could not be read whole, or written, waits for another try.
	retryPaths = 5 * time.Second
	// keptPassing is how much undo data is kept of versions that one pull of this watch brought, and another replaced.
	keptPassing = 256 << 20
)

// flow is one direction of a watch.
type flow struct {
	kind     Kind
	due, yes bool
	// retryAt, if set, is when it is due although nothing has changed.
	retryAt time.Time
	// paused is the guard that stopped the last batch, or nil.
	paused   *fault.Error
	removals removals
	// problems and notes are the last batch's. A problem's key leaves out its detail, which may vary.
	problems map[link.Problem]*standing
	notes    []link.Note
}

func (f *flow) isDue() bool { return f.due || !f.retryAt.IsZero() && time.Now().After(f.retryAt) }

// waits reports that the last batch left something, which a change on the other side may release.
func (f *flow) waits() bool {
	left := func(n link.Note) bool { return n.Pending || n.Code == link.NoteNotCheckedOut }
	return f.paused != nil || len(f.problems) > 0 || slices.ContainsFunc(f.notes, left)
}

// disturb follows another command's work. If that was to confirm deletions, they count no longer.
func (f *flow) disturb() {
	f.due = true
	if f.paused != nil && f.paused.Code == link.CodeMassDeletion {
		f.removals.confirmed = true
	}
}

func (r *runner) pushes() bool { return r.Direction != PullOnly }

func (r *runner) pulls() bool {
	return r.Direction == PullOnly || r.Direction == Both && r.seen.access == link.ReadWrite
}

// carry runs one batch. A guard's refusal is no error: it pauses the flow.
func (r *runner) carry(ctx context.Context, f *flow) error {
	f.due, f.retryAt = false, time.Time{}
	result, err := r.batch(ctx, f)
	if result == nil {
		return err
	}
	refusal := blockedBy(result)
	if err != nil {
		refusal = fault.From(err)
		// At the start, only what may pass in the course of work is waited out.
		passing := refusal.Code == link.CodeMassDeletion || strings.HasPrefix(refusal.Code, "git_")
		if refusal.Class != fault.Refused || !r.ready && !passing {
			r.pushFirst = f == &r.pull
			return err
		}
	}
	if f == &r.pull && r.pushes() && r.push.waits() {
		r.push.due = true
	}
	lookErr := r.look(ctx, func(_ context.Context, v session.View) error {
		if f == &r.push {
			r.local.unsent = manifest.Diff(v.Baseline.Tree, r.follower.Local.Debounced())
		}
		return nil
	})
	if err != nil && f == &r.pull {
		// The same news would be refused again.
		f.due = false
	}
	r.setPaused(f, refusal)
	return cmp.Or(r.conclude(ctx, f, result), lookErr)
}

func (r *runner) batch(ctx context.Context, f *flow) (*seed.Result, error) {
	removed := f.removals.recent(time.Now())
	switch {
	case f == &r.push:
		return seed.Push(ctx, r.link, seed.Options{Yes: f.yes, Removed: removed})
	case r.pulls():
		r.follower.Local.AwaitGit(ctx)
		return pullback.Pull(ctx, r.link, pullback.Options{Yes: f.yes, Removed: removed, NoFollow: r.several})
	}
	return session.Of(r.link).Do(ctx, session.Mode{}, scanRemote)
}

// scanRemote is a pull that stops once it has the remote's tree, for a watch that only pushes.
func scanRemote(ctx context.Context, op *session.Operation) error {
	selection, err := op.Selection(ctx)
	if err != nil {
		return err
	}
	scan, err := op.ScanRemote(ctx, selection, session.ScanOptions{})
	if err == nil {
		_, err = op.Ledger.Ready(ctx, guard.Purpose{Yes: true}, op.Result)
	}
	if err == nil {
		_, err = scan.Tree(ctx)
	}
	return err
}

// blockedBy takes out of a pull's result the note that git let it bring no files, which for a push is an error.
func blockedBy(result *seed.Result) *fault.Error {
	i := slices.IndexFunc(result.Notes, func(n link.Note) bool { return n.Code == "git_branch" || n.Code == "git_busy" })
	if i < 0 {
		return nil
	}
	note := result.Notes[i]
	result.Notes = slices.Delete(result.Notes, i, i+1)
	return fault.New(fault.Refused, note.Code, note.Message, note.Next)
}

// setPaused says once that a guard stops the watch, though it may stop both flows, and once that none does.
func (r *runner) setPaused(f *flow, refusal *fault.Error) {
	was, other := f.paused, &r.push
	if f == other {
		other = &r.pull
	}
	f.paused = refusal
	known := func(e *fault.Error) bool { return e != nil && e.Code == refusal.Code }
	switch {
	case refusal != nil && !known(was) && (!known(other.paused) || refusal.Code == link.CodeMassDeletion):
		r.emit(Event{Kind: Paused, Err: refusal})
	case refusal == nil && was != nil && other.paused == nil:
		r.emit(Event{Kind: Resumed, Message: "the pause is over"})
	case refusal == nil && was != nil:
		other.due = true
	}
}

// conclude reports a batch, and takes note of what it left.
func (r *runner) conclude(ctx context.Context, f *flow, result *seed.Result) error {
	now := time.Now()
	if !f.yes {
		f.removals.record(result, f.paused == nil, now)
	}
	f.yes = false
	if f.paused == nil {
		f.keepProblems(result.Problems, now)
	}
	var waiting []link.Note
	carried := *result
	carried.Problems, carried.Notes = []link.Problem{}, []link.Note{}
	for _, note := range result.Notes {
		switch {
		case slices.Contains(f.notes, note) && note.Code != "git_moved":
		case note.Pending:
			waiting = append(waiting, note)
		default:
			carried.Notes = append(carried.Notes, note)
		}
	}
	f.notes = result.Notes
	if len(carried.Changes)+len(carried.Notes) > 0 || carried.Counts != (link.Counts{}) {
		r.sleep.noteChange(f == &r.pull, now)
		r.emit(Event{Kind: f.kind, Result: &carried})
	}
	if len(waiting) > 0 {
		r.attend([]link.Problem{}, waiting)
	}
	if result.Sent > 0 {
		r.pace.spend(result.Bytes, now)
	}
	if f == &r.push {
		return nil
	}
	return r.thinUndo(ctx, result.Bytes)
}

// thinUndo keeps a remote file that grows or changes all day from filling the disk with its versions.
func (r *runner) thinUndo(ctx context.Context, pulled int64) error {
	if r.unthinned += pulled; r.unthinned < keptPassing/4 {
		return nil
	}
	r.unthinned = 0
	_, err := session.Of(r.link).Do(ctx, session.Mode{}, func(_ context.Context, op *session.Operation) error {
		return op.Undo.Thin(r.started, keptPassing)
	})
	return err
}
