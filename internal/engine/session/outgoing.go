package session

import (
	"maps"
	"slices"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

const foreseenConflict = "changed on both sides"

// Outgoing returns the sorted changes that a push would send, and notes in result the paths that it cannot.
// A path that has left the selection, or that git has not checked out, is frozen: it is neither sent nor deleted.
func (op *Operation) Outgoing(local *manifest.Node, selection *tree.Selection, result *report.Draft) ([]manifest.Change, error) {
	result.Problems = slices.DeleteFunc(result.Problems, func(p link.Problem) bool { return p.Detail == foreseenConflict })
	changes := manifest.Diff(op.Baseline.Tree, local)
	absences := op.Absences(local, changes)
	op.NameFrozen(changes, absences, result)
	changes = manifest.Without(changes, func(c manifest.Change) bool {
		if op.Ledger.Unmounted(c.Path) || absences.Cover(c.Path) {
			return true
		}
		if c.New.Kind == manifest.Opaque {
			result.Opaque(c.Path, c.New, "")
			return true
		}
		if op.foreseen(c) {
			result.Problem(c.Path, link.Conflict, foreseenConflict)
			return true
		}
		return c.New.Kind == manifest.Absent && decide.Frozen(c, selection.Selects(c.Path, decide.IsDir(c)), local)
	})
	return changes, selection.Err()
}

// foreseen reports an outgoing file that the remote is known to refuse, so that a watch need not send it with every batch.
func (op *Operation) foreseen(c manifest.Change) bool {
	theirs, waits := op.Remote.Incoming(c.Path)
	return op.Automatic && waits && c.NeedsContent() && theirs.New.Kind == manifest.File && !theirs.New.Same(c.New)
}

// Clashes has, by path, the versions that a watch has tried to merge in vain, so that it need not fetch them again.
type Clashes map[string]manifest.Step

// Has reports whether these very versions clash.
func (c Clashes) Has(step manifest.Step) bool { return c[step.Path] == step }

// Add records a clash, unless c is nil.
func (c Clashes) Add(step manifest.Step) {
	if c != nil {
		c[step.Path] = step
	}
}

// keep drops the clashes that are over, and returns the rest.
func (c *Clashes) keep(remote *client.Remote) Clashes {
	if *c == nil {
		*c = Clashes{}
	}
	maps.DeleteFunc(*c, func(path string, _ manifest.Step) bool {
		_, waits := remote.Incoming(path)
		return !waits
	})
	return *c
}
