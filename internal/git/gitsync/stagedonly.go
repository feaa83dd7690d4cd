package gitsync

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/quote"
)

// findStagedOnly returns the paths at which following the remote would replace a version that was
// staged here, and is in no working file. It must be asked before the pull changes any file.
func (leg *pullLeg) findStagedOnly(ctx context.Context) []string {
	staged, committed := byPath(leg.goal.staged), byPath(leg.commits)
	prover := leg.prover(ctx)
	return pathsOf("", filter(leg.memory.staged, func(ours change) bool {
		id := ours.to.id
		stays := id == staged[ours.path].to.id || id == committed[ours.path].to.id || id == ours.from.id
		return id != "" && !stays && !ours.ofSubmodule() && !slices.Contains(leg.memory.received, id) &&
			!storedFile{prover, ours.path, ours.to}.onDisk()
	}))
}

// spareStagedOnly takes out of the planned move what would replace a version that is only staged. Where
// commits change the path, the old version cannot stay staged without undoing them, so it gets a backup.
func (p *Pull) spareStagedOnly(ctx context.Context, leg *pullLeg) error {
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
	git := gitIn(p.link.Root, leg.local.Path)
	if len(kept) > 0 {
		leg.outcome.kept = append(leg.outcome.kept, kept...)
		p.note("git_staged_kept", "your index keeps its version of "+some(kept)+where(leg.local.Path)+", which is in no file, although the remote's does not",
			"see it with `"+git+" show "+quote.Shell(":0:"+kept[0])+"`")
	}
	if len(replaced) == 0 {
		return nil
	}
	note, err := leg.backUpStaged(ctx, git, replaced)
	p.note(note.Code, note.Message, note.Next)
	return err
}

// KeepStaged backs up the index of each repository that has one of some versions from Unstaged, and says where.
func (j *Join) KeepStaged(ctx context.Context, versions []Committed) (Notes, error) {
	var notes Notes
	for _, leg := range j.legs {
		var paths []string
		for _, ch := range leg.unstaged {
			if slices.ContainsFunc(versions, func(c Committed) bool { return c.Path == under(leg.local.Path, ch.path) }) {
				paths = append(paths, ch.path)
			}
		}
		if len(paths) == 0 {
			continue
		}
		note, err := leg.backUpStaged(ctx, gitIn(j.link.Root, leg.local.Path), paths)
		if err != nil {
			return nil, err
		}
		notes = append(notes, note)
	}
	return notes, nil
}

// backUpStaged keeps the index before the staged versions of paths leave it, and returns the note that says so.
func (p *pair) backUpStaged(ctx context.Context, git string, paths []string) (Note, error) {
	backup, err := p.backUpIndex(ctx)
	return Note{
		Code:    "git_staged_replaced",
		Message: "the remote's commits replace what you had staged for " + some(paths) + where(p.local.Path),
		Next:    "see your version with `" + git + " show " + quote.Shell(backup+":"+paths[0]) + "`",
	}, err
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
func (r *repo) backUpIndex(ctx context.Context) (string, error) {
	tree, err := r.indexTree(ctx, nil)
	if err != nil {
		return "", err
	}
	return backupPrefix + tree, r.run(ctx, "", "update-ref", backupPrefix+tree, tree)
}
