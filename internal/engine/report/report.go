// Package report fills in the results of operations from what the engine did.
package report

import (
	"fmt"
	"slices"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Draft is a result that an operation is still adding to.
type Draft struct{ link.Result }

// New returns the empty result of an operation on a link.
func New(name, target string) *Draft {
	return &Draft{link.Result{Link: name, Target: link.Path(target), Changes: []link.Change{}, Problems: []link.Problem{}, Notes: []link.Note{}}}
}

// Note adds a note.
func (r *Draft) Note(code, message, next string) {
	r.Notes = append(r.Notes, link.Note{Code: code, Message: message, Next: next})
}

// PendingNote adds a note that needs a decision.
func (r *Draft) PendingNote(code, message, next string) {
	r.Notes = append(r.Notes, link.Note{Code: code, Message: message, Next: next, Pending: true})
}

// Record adds changes to the result. Those at merged paths count as merges.
func (r *Draft) Record(changes []manifest.Change, merged map[string]bool) {
	var discard int
	listed := !r.Seeded || r.DryRun
	if listed {
		r.Changes = slices.Grow(r.Changes, len(changes))
	}
	for _, c := range changes {
		action, kind, count := link.Modified, c.New.Kind, &r.Modified
		switch {
		case merged[c.Path]:
			action, count = link.Merged, &r.Merged
		case c.New.Kind == manifest.Absent:
			action, kind, count = link.Deleted, c.Old.Kind, &r.Deleted
		case c.Old.Kind == manifest.Absent:
			action, count = link.Added, &r.Added
		}
		if !c.Old.IsLeaf() && !c.New.IsLeaf() {
			count = &discard
		}
		*count++
		if c.NeedsContent() {
			r.Bytes += c.New.Size
		}
		if listed {
			r.Changes = append(r.Changes, link.Change{Path: link.Path(c.Path), Action: action, Type: kind.String(), Size: c.New.Size})
		}
	}
	r.Removed += manifest.Removals(changes)
}

// Counts sums up changes as [Draft.Record] does.
func Counts(changes []manifest.Change, merged map[string]bool) link.Counts {
	var r Draft
	r.Record(changes, merged)
	return r.Counts
}

// Problem adds a problem.
func (r *Draft) Problem(path string, cause link.Cause, detail string) {
	r.Problems = append(r.Problems, link.Problem{Path: link.Path(path), Cause: cause, Detail: detail})
}

var (
	troubleCauses = [...]link.Cause{
		delta.Conflict: link.Conflict, delta.Occupied: link.Kept, delta.Unstable: link.Unstable,
		delta.Unreadable: link.Unreadable, delta.Unwritable: link.Unwritable, delta.Busy: link.Busy,
	}
	opaqueCauses = map[manifest.Reason]link.Cause{
		manifest.Special: link.Special, manifest.Unreadable: link.Unreadable, manifest.Unstable: link.Unstable, manifest.Busy: link.Busy,
	}
)

// Troubles adds the problems of a transfer.
func (r *Draft) Troubles(problems []delta.Problem) {
	for _, p := range problems {
		r.Problem(p.Path, troubleCauses[p.Trouble], p.Detail)
	}
}

// Opaque adds the problem, if any, that an opaque entry stands for.
func (r *Draft) Opaque(path string, e manifest.Entry, where string) {
	if e.Why == manifest.Unreadable && !manifest.HasRoom(path) {
		where = fmt.Sprintf("nested past sow's limit of %d levels or %d bytes", manifest.MaxDepth, manifest.MaxPath)
	}
	if cause, ok := opaqueCauses[e.Why]; ok {
		r.Problem(path, cause, where)
	}
}

// GitNotes adds git's notes.
func (r *Draft) GitNotes(notes gitsync.Notes) { r.Notes = append(r.Notes, notes...) }

// Resumed returns the draft for a second try of the operation.
// It has the changes that were made, and nothing that will be found again.
func (r *Draft) Resumed() *Draft {
	if r.DryRun {
		return New(r.Link, string(r.Target))
	}
	resumed := *r
	resumed.Problems, resumed.Notes = []link.Problem{}, []link.Note{}
	return &resumed
}

// Home returns what stays on the host, of a local tree.
func Home(local *manifest.Node) link.Home {
	var home link.Home
	for path, n := range local.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque || n.Kind == manifest.Symlink }) {
		switch dir, _ := manifest.Split(path); {
		case n.Kind == manifest.Symlink:
			if hold.LeavesRoot(path, n.Target) {
				home.OutsideLinks = append(home.OutsideLinks, link.Path(path))
			}
		case n.Why == manifest.Secret:
			home.Withheld = append(home.Withheld, link.Path(path))
		case dir == "" && n.Why <= manifest.Excluded:
			home.Ignored = append(home.Ignored, link.Path(path))
		}
	}
	return home
}
