package gitsync

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/git/join"
	"github.com/sow/sow/link"
)

// Join is the remote's commits joined with the local ones, in objects only.
type Join struct {
	// Files has each file at which the two HEADs differ, or that the join changes.
	Files []Joined
	// Unstaged has, as After, the staged versions that the join takes out of the index.
	Unstaged []Committed

	link *Link
	legs []*joinLeg
}

// Joined is one file of a [Join].
type Joined struct {
	Path string
	// Ours and Theirs are the versions at the two HEADs. Result has conflict markers if Conflicted holds and git could write them.
	Ours, Theirs, Result Version
	Conflicted           bool
}

// Changed reports whether the join changes the local HEAD's version, or leaves it in conflict.
func (f Joined) Changed() bool { return f.Conflicted || !f.Result.Same(f.Ours) }

// Sent tells a join about the version of each file that both sides had, uncommitted edits included.
type Sent interface {
	// Is reports whether that is v, which may be absent.
	Is(path string, v Version) bool
	// Chosen reports whether the local file is that version now.
	Chosen(path string) bool
	// Merge joins two versions of a text file from it, in place of git's base. It returns nil if
	// they conflict, and false if it cannot tell, as for what is not small text.
	Merge(path string, base, ours, theirs Version) (merged []byte, isText bool)
}

// Join works out the joined commits. It runs no hook, filter or merge driver, and changes no ref, index or file.
func (c *Comparison) Join(ctx context.Context, sent Sent) (*Join, error) {
	j := &Join{link: c.link, legs: c.legs}
	for _, leg := range j.legs {
		if err := leg.needFit(ctx, leg.theirs.head); err != nil {
			return nil, err
		}
		between, err := leg.diff(ctx, leg.local.Head, leg.theirs.head)
		if err != nil {
			return nil, err
		}
		if err := leg.join(ctx, between, sent); err != nil {
			return nil, err
		}
		j.Files = append(j.Files, leg.files(between)...)
		if leg.unstaged, err = leg.planIndex(ctx); err != nil {
			return nil, err
		}
		j.Unstaged = append(j.Unstaged, leg.committed(leg.unstaged)...)
	}
	return j, nil
}

// join decides the method, and the tree that it leads to. between goes from the local HEAD to the remote's.
func (leg *joinLeg) join(ctx context.Context, between []change, sent Sent) error {
	leg.method = leg.history.Method()
	if leg.local.Path != "" && leg.local.Branch == "" && leg.history.Local.AtAgreed && leg.theirs.head != "" && len(between) > 0 {
		// A detached submodule goes wherever the remote has put it.
		leg.method = join.Replace
	}
	switch leg.method {
	case join.Stay:
		return nil
	case join.FastForward, join.Replace:
		leg.changes = between
		return nil
	}
	if err := leg.mergeTrees(ctx); err != nil {
		return err
	}
	if err := leg.resolveSent(ctx, sent); err != nil {
		return err
	}
	sortChanges(between)
	if !leg.unfinished && leg.history.Replaces() && slices.Equal(leg.changes, between) {
		leg.method = join.Replace
	}
	return nil
}

// files lists the three versions of each path.
func (leg *joinLeg) files(between []change) []Joined {
	theirs, joined := byPath(between), byPath(leg.changes)
	conflicted := setOf(leg.conflictedPaths())
	var files []Joined
	for _, path := range distinct(slices.Concat(pathsOf("", between), pathsOf("", leg.changes), leg.conflictedPaths())...) {
		their, differs := theirs[path]
		result, changed := joined[path]
		switch {
		case differs && !changed:
			result = change{path, their.from, their.from}
		case changed && !differs:
			their = change{path, result.from, result.from}
		}
		if their.ofSubmodule() || result.ofSubmodule() {
			continue
		}
		file := Joined{
			Path: under(leg.local.Path, path), Conflicted: conflicted[path],
			Ours: leg.version(result.from), Theirs: leg.version(their.to), Result: leg.version(result.to),
		}
		if file.Conflicted && result.to != result.from && result.to != their.to {
			file.Result.labels = leg.labels
		}
		files = append(files, file)
	}
	return files
}

func (leg *joinLeg) conflictedPaths() []string {
	paths := make([]string, len(leg.conflicts))
	for i, s := range leg.conflicts {
		paths[i] = s.path
	}
	return distinct(paths...)
}

// planIndex plans the edits of the index, and returns the staged changes that they undo. Before a
// conflicted merge all is unstaged, since the commit that concludes it would take that along.
func (leg *joinLeg) planIndex(ctx context.Context) (unstaged []change, err error) {
	leg.step = undoStep{before: *leg.memory, move: move{from: leg.local.position(), to: leg.local.position(), displaced: leg.local.Head}}
	if leg.method == join.Stay {
		return nil, nil
	}
	staged, err := leg.staged(ctx, leg.local.Head)
	if err != nil {
		return nil, err
	}
	edits, conflicted := byPath(leg.changes), setOf(leg.conflictedPaths())
	for _, s := range leg.conflicts {
		if _, listed := edits[s.path]; !listed {
			ours := leg.stageOf(s.path, stageOurs)
			edits[s.path] = change{s.path, ours, ours}
		}
	}
	for _, own := range staged {
		edit, touched := edits[own.path]
		if !touched && !leg.unfinished {
			continue
		}
		if !touched {
			edit.to = own.from
		}
		edits[own.path] = change{own.path, own.to, edit.to}
		if own.to != edit.to {
			unstaged = append(unstaged, own)
		}
	}
	for _, edit := range edits {
		if conflicted[edit.path] {
			leg.step.conflicts = append(leg.step.conflicts, edit)
		} else if edit.from != edit.to {
			leg.step.move.edits = append(leg.step.move.edits, edit)
		}
	}
	sortChanges(leg.step.conflicts)
	sortChanges(leg.step.move.edits)
	if leg.unfinished {
		leg.step.merging = leg.theirs.head
	}
	return unstaged, nil
}

// Prepare makes the merge commits, on no branch yet, and returns the Undo to store before any file changes.
func (j *Join) Prepare(ctx context.Context) (Undo, error) {
	memory := j.link.Memory
	undo := Undo{pushed: memory.pushed, taken: memory.taken, joins: true}
	for _, leg := range j.legs {
		switch {
		case leg.unfinished:
			memory.merging = true
		case leg.method == join.Merge:
			commit, err := leg.commitMerge(ctx, j.message(leg))
			if err != nil {
				return Undo{}, err
			}
			leg.step.move.to.head = commit
		case leg.method != join.Stay:
			leg.step.move.to.head = leg.theirs.head
		}
		if leg.method != join.Stay || leg.theirs.head != leg.memory.head {
			undo.steps = append(undo.steps, leg.step)
		}
	}
	return undo, nil
}

func (j *Join) message(leg *joinLeg) string {
	return "Merge " + j.link.sideName(leg.theirs.branch) + "\n"
}

// Finish moves the branches and indexes, or leaves a merge for the user to conclude.
func (j *Join) Finish(ctx context.Context) error {
	l := j.link
	for _, leg := range j.legs {
		var err error
		if leg.unfinished {
			err = leg.openMerge(ctx, j.message(leg))
		} else {
			err = leg.apply(ctx, leg.step.move)
		}
		if err != nil {
			return err
		}
		leg.remember(l.Memory)
	}
	l.Local = ReadState(ctx, l.Root)
	return nil
}

// remember makes the remote's commit the one that the sides agreed on.
func (leg *joinLeg) remember(m *Memory) {
	if leg.theirs.head == "" {
		return
	}
	changed := byPath(leg.changes)
	stillStaged := filter(leg.memory.staged, func(ch change) bool { return changed[ch.path].path == "" })
	if leg.theirs.head != leg.memory.head {
		leg.memory.met(goal{to: position{leg.memory.branch, leg.theirs.head}, staged: stillStaged}, outcome{})
	}
	if leg.local.Path != "" {
		return
	}
	m.taken = taken{head: leg.theirs.head, sent: leg.sent, from: leg.theirs.branch, into: leg.local.Branch}
	if !leg.history.Remote.HasSent {
		m.taken.sent = leg.start
	}
}

// Blobs returns the content of the joined files, which spares them a second crossing.
func (j *Join) Blobs(ctx context.Context) *Blobs {
	return newBlobs(ctx, func(into map[string]blob) {
		for _, f := range j.Files {
			if f.Changed() && !f.Result.Absent() {
				into[f.Path] = blob{f.Result.repo, f.Result.id}
			}
		}
	})
}

// Notes names the conflicts of each merge that is left to conclude, and unless that is only rehearsed, says how to go on.
func (j *Join) Notes(rehearsed bool) Notes {
	var notes Notes
	for _, leg := range j.legs {
		if !leg.unfinished {
			continue
		}
		message := "git could not join the commits by itself" + where(leg.local.Path)
		if paths := leg.conflictedPaths(); len(paths) > 0 {
			message = "the commits conflict in " + some(paths) + where(leg.local.Path)
		}
		note := Note{Code: link.CodeMergeConflicts, Message: message, Pending: true}
		if !rehearsed {
			note.Next = concludeOrUndo(gitIn(j.link.Root, leg.local.Path))
		}
		notes = append(notes, note)
	}
	return notes
}

func concludeOrUndo(git string) string {
	return "edit the files that `" + git + " status` lists as unmerged, stage them, and run `" + git + " commit --no-edit`; or abandon the merge with `sow undo`"
}

// Move describes what the join does to the workspace's own branch. It returns nil if that stays.
func (j *Join) Move(ctx context.Context) (*link.GitMove, error) {
	if len(j.legs) == 0 || j.legs[0].method == join.Stay {
		return nil, nil
	}
	leg := j.legs[0]
	actions := map[join.Method]link.GitAction{join.FastForward: link.FastForwarded, join.Merge: link.MergeMade, join.Replace: link.Replaced}
	m := &link.GitMove{Action: actions[leg.method], Branch: leg.local.Branch, From: leg.theirs.branch}
	if to := leg.step.move.to.head; to != leg.local.Head {
		m.Commit = to
	}
	if leg.unfinished {
		m.Action = link.MergeOpen
		for _, path := range leg.conflictedPaths() {
			m.Conflicts = append(m.Conflicts, link.Path(path))
		}
	}
	var err error
	m.Commits, err = leg.countCommits(ctx, []string{leg.theirs.head}, distinct(leg.local.Head))
	return m, err
}

func errOldGit(version string) error {
	return fault.New(fault.Refused, "git_too_old", "joining commits takes git 2.38 or later, and this is "+version+"; nothing was changed",
		"install a newer git, or put the remote's work on a branch with `sow pull --branch NAME`")
}
