package gitsync

import (
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/git/join"
	"github.com/sow/sow/link"
)

// Join is the remote's commits joined with the local ones, in objects only.
type Join struct {
	// Files has each file at which the two HEADs differ, or that the join changes.
	Files []Joined
	// Unstaged has, as After, the staged versions that the join takes out of the index.
	Unstaged []Committed

	*task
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
func (c *Comparison) Join(sent Sent) (*Join, error) {
	j := &Join{task: c.task, link: c.link, legs: c.legs}
	for _, leg := range j.legs {
		leg.needFit(leg.theirs.head)
		between := leg.diff(leg.local.Head, leg.theirs.head)
		leg.join(between, sent)
		leg.planIndex()
		j.Files = append(j.Files, leg.files(between)...)
		j.Unstaged = append(j.Unstaged, leg.committed(leg.unstaged)...)
	}
	return j, j.Err()
}

// join decides the method, and the tree that it leads to. between goes from the local HEAD to the remote's.
func (leg *joinLeg) join(between []change, sent Sent) {
	leg.method = leg.history.Method()
	if leg.local.Path != "" && leg.local.Branch == "" && leg.history.Local.AtAgreed && leg.theirs.head != "" && len(between) > 0 {
		// A detached submodule goes wherever the remote has put it.
		leg.method = join.Replace
	}
	switch leg.method {
	case join.FastForward, join.Replace:
		leg.changes = between
	case join.Merge:
		leg.mergeTrees()
		leg.resolveSent(sent)
		sortChanges(between)
		if !leg.unfinished && leg.history.Replaces() && slices.Equal(leg.changes, between) {
			leg.method = join.Replace
		}
	}
}

// files lists the three versions of each path.
func (leg *joinLeg) files(between []change) []Joined {
	theirs, joined := byPath(between), byPath(leg.changes)
	conflicted := setOf(leg.conflictedPaths())
	var files []Joined
	paths := distinct(slices.Concat(pathsOf("", between), pathsOf("", leg.changes), leg.conflictedPaths())...)
	verbatim := leg.verbatimPaths(paths)
	for _, path := range paths {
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
		version := func(e entry) Version { return Version{repo: leg.repo, path: path, entry: e, verbatim: verbatim[path]} }
		file := Joined{
			Path: leg.inWorkspace(path), Conflicted: conflicted[path],
			Ours: version(result.from), Theirs: version(their.to), Result: version(result.to),
		}
		if file.Conflicted && result.to != result.from && result.to != their.to {
			file.Result.labels = leg.labels
		}
		files = append(files, file)
	}
	return files
}

func (leg *joinLeg) conflictedPaths() []string {
	return distinct(transform(leg.conflicts, func(s stage) string { return s.path })...)
}

// planIndex plans the edits of the index, and finds the staged changes that they undo. Before a
// conflicted merge all is unstaged, since the commit that concludes it would take that along.
func (leg *joinLeg) planIndex() {
	leg.step = undoStep{before: *leg.memory, move: move{from: leg.local.position(), to: leg.local.position(), displaced: leg.local.Head}}
	if leg.method == join.Stay {
		return
	}
	edits, conflicted := byPath(leg.changes), setOf(leg.conflictedPaths())
	for _, s := range leg.conflicts {
		if _, listed := edits[s.path]; !listed {
			ours := leg.stageOf(s.path, stageOurs)
			edits[s.path] = change{s.path, ours, ours}
		}
	}
	for _, own := range leg.staged(leg.local.Head) {
		edit, touched := edits[own.path]
		if !touched && !leg.unfinished {
			continue
		}
		if !touched {
			edit.to = own.from
		}
		edits[own.path] = change{own.path, own.to, edit.to}
		if own.to != edit.to {
			leg.unstaged = append(leg.unstaged, own)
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
}

// Prepare makes the merge commits, on no branch yet, and returns the Undo to store before any file changes.
func (j *Join) Prepare() (Undo, error) {
	memory := j.link.Memory
	undo := Undo{pushed: memory.pushed, taken: memory.taken, joins: true}
	for _, leg := range j.legs {
		switch {
		case leg.unfinished || leg.method == join.Stay:
		case leg.method == join.Merge:
			leg.step.move.to.head = leg.commitMerge()
		default:
			leg.step.move.to.head = leg.theirs.head
		}
		if leg.method != join.Stay || leg.theirs.head != leg.memory.head {
			undo.steps = append(undo.steps, leg.step)
		}
	}
	if j.failed() {
		return Undo{}, j.Err()
	}
	memory.merging = memory.merging || undo.Opens()
	return undo, nil
}

func (leg *joinLeg) message() string { return "Merge " + leg.link.sideName(leg.theirs.branch) + "\n" }

// Finish moves the branches and indexes, or leaves a merge for the user to conclude.
func (j *Join) Finish() error {
	for _, leg := range j.legs {
		if leg.unfinished {
			leg.openMerge()
		} else {
			leg.apply(leg.step.move)
		}
		if j.failed() {
			return j.Err()
		}
		leg.remember(j.link.Memory)
	}
	j.link.Local = ReadState(j.ctx, j.link.Root)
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
func (j *Join) Blobs() *Blobs {
	return newBlobs(j.ctx, func(into versionsByPath) {
		for _, f := range filter(j.Files, Joined.Changed) {
			into[f.Path] = f.Result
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
			message = "the commits conflict in " + quote.Some(paths) + where(leg.local.Path)
		}
		note := Note{Code: link.CodeMergeConflicts, Message: message, Pending: true}
		if !rehearsed {
			note.Next = concludeOrUndo(leg.git())
		}
		notes = append(notes, note)
	}
	return notes
}

func concludeOrUndo(git string) string {
	return "edit the files that `" + git + " status` lists as unmerged, stage them, and run `" + git + " commit --no-edit`; " +
		"or abandon the merge with `sow undo`"
}

// Move describes what the join does to the workspace's own branch. It returns nil if that stays.
func (j *Join) Move() (*link.GitMove, error) {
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
	m.Commits = leg.countCommits([]string{leg.theirs.head}, leg.local.Head)
	return m, j.Err()
}
