package gitsync

import (
	"slices"

	"github.com/sow/sow/internal/base/quote"
)

// findStagedOnly returns the paths at which following the remote would replace a version that was
// staged here, and is in no working file. It must be asked before the pull changes any file.
func (leg *pullLeg) findStagedOnly() []string {
	staged, committed := byPath(leg.goal.staged), byPath(leg.commits)
	return pathsOf("", filter(leg.memory.staged, func(ours change) bool {
		id := ours.to.id
		stays := id == staged[ours.path].to.id || id == committed[ours.path].to.id || id == ours.from.id
		return id != "" && !stays && !ours.ofSubmodule() && !slices.Contains(leg.memory.received, id) &&
			!leg.version(ours.path, ours.to).onDisk()
	}))
}

// spareStagedOnly takes out of the planned move what would replace a version that is only staged. Where
// commits change the path, the old version cannot stay staged without undoing them, so it gets a backup.
func (p *Pull) spareStagedOnly(leg *pullLeg) {
	stagedOnly, committed := setOf(leg.stagedOnly), byPath(leg.commits)
	var kept, replaced []string
	leg.move.edits = filter(leg.move.edits, func(edit change) bool {
		switch {
		case !stagedOnly[edit.path] || edit.from.id == "":
		case committed[edit.path].path != "":
			replaced = append(replaced, edit.path)
		default:
			kept = append(kept, edit.path)
			return false
		}
		return true
	})
	if len(kept) > 0 {
		leg.outcome.kept = append(leg.outcome.kept, kept...)
		p.note("git_staged_kept", "your index keeps its version of "+quote.Some(kept)+where(leg.local.Path)+
			", which is in no file, although the remote's does not",
			"see it with `"+leg.git()+" show "+quote.Shell(":0:"+kept[0])+"`")
	}
	if len(replaced) > 0 {
		p.add(leg.backUpStaged(replaced))
	}
}

// KeepStaged backs up the index of each repository in which the join unstages one of paths, and says where.
func (j *Join) KeepStaged(paths []string) (notes Notes, err error) {
	wanted := setOf(paths)
	for _, leg := range j.legs {
		if own := filter(pathsOf("", leg.unstaged), func(path string) bool { return wanted[leg.inWorkspace(path)] }); len(own) > 0 {
			notes = append(notes, leg.backUpStaged(own))
		}
	}
	if j.failed() {
		return nil, j.Err()
	}
	return notes, nil
}

// backUpStaged keeps the index before the staged versions of paths leave it, and returns the note that says so.
func (p pair) backUpStaged(paths []string) Note {
	backup := p.backUpIndex()
	return Note{
		Code:    "git_staged_replaced",
		Message: "the remote's commits replace what you had staged for " + quote.Some(paths) + where(p.local.Path),
		Next:    "see your version with `" + p.git() + " show " + quote.Shell(backup+":"+paths[0]) + "`",
	}
}

// receivedAfter returns the staged versions that have come from the remote, once the leg's move is made.
func (leg *pullLeg) receivedAfter() []string {
	came := setOf(leg.memory.received)
	for _, edit := range leg.move.edits {
		came[edit.to.id] = true
	}
	var ids []string
	for _, ch := range leg.goal.staged {
		if came[ch.to.id] {
			ids = append(ids, ch.to.id)
		}
	}
	return distinct(ids...)
}

// backUpIndex keeps what is staged as a tree, and returns its ref.
func (r *repo) backUpIndex() string { return r.backUp(r.indexTree(nil)) }
