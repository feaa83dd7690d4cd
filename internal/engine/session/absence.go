package session

import (
	"maps"
	"slices"

	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Absences returns what git has not checked out, on either side, as far as it bears on sorted changes. Such paths are frozen.
// local is the scan that gave the changes, or nil if they are the remote's.
func (op *Operation) Absences(local *manifest.Node, changes []manifest.Change) gitsync.Absences {
	all := op.RemoteAbsences()
	maps.Copy(all, byPath(gitsync.AbsencesAt(op.Host.Root, op.Baseline.Tree, local, changes)))
	return all
}

// AllAbsences is [Operation.Absences] for the whole of the local tree.
func (op *Operation) AllAbsences(local *manifest.Node) gitsync.Absences {
	return op.Absences(local, manifest.Diff(op.Baseline.Tree, local))
}

// LocalAbsences is [Operation.Absences] for this side alone.
func (op *Operation) LocalAbsences(changes []manifest.Change) gitsync.Absences {
	return byPath(gitsync.AbsencesAt(op.Host.Root, op.Baseline.Tree, nil, changes))
}

func byPath(absences []gitsync.Absence) gitsync.Absences {
	found := gitsync.Absences{}
	for _, a := range absences {
		found[a.Path] = a
	}
	return found
}

// RemoteAbsences returns the remote's, less those that the baseline has taken in since the remote told of them, as in a reset.
func (op *Operation) RemoteAbsences() gitsync.Absences {
	found := gitsync.Absences{}
	if op.Remote.Welcome == nil {
		return found
	}
	for _, a := range op.Remote.Welcome.Absences {
		if a.Remote = true; a.Carried(op.Baseline.Tree) {
			found[a.Path] = a
		}
	}
	return found
}

// NameFrozen notes in result each of absences that keeps one of changes' files from travelling. It returns those changes.
func (op *Operation) NameFrozen(changes []manifest.Change, absences gitsync.Absences, result *report.Draft) (frozen []manifest.Change) {
	const enough = 10
	named := gitsync.Absences{}
	for _, c := range changes {
		a, ok := absences.Over(c.Path)
		if !ok || !c.New.IsLeaf() {
			continue
		}
		frozen = append(frozen, c)
		if named.Cover(a.Path) || len(named) == enough {
			continue
		}
		named[a.Path] = a
		note := link.Note{
			Code: link.NoteNotCheckedOut, Message: a.String() + ", so its edits do not travel",
			Next: a.Remedy(op.Host.Root) + ", then run the same command again",
		}
		if !slices.Contains(result.Notes, note) {
			result.Notes = append(result.Notes, note)
		}
	}
	return frozen
}
