package gitsync

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/codec"
)

// Undo records how to take back what one pull did to branches and indexes.
type Undo struct {
	steps []undoStep
	// pushed and taken are the link's from before the pull.
	pushed mark
	taken  taken
	// joins means that the pull joined commits.
	joins bool
}

type undoStep struct {
	before carried
	move   move
	// merging is the remote's commit, if the step leaves a merge for the user to
	// conclude. conflicts then has, as from, the index entries that unmerged paths had.
	merging   string
	conflicts []change
}

// Empty reports that the pull moves nothing.
func (u Undo) Empty() bool { return len(u.steps) == 0 }

// Joins reports that the pull joined commits, so that all it did to the baseline belongs with them.
func (u Undo) Joins() bool { return u.joins }

// Entered reports that the pull took HEAD from another branch to this one.
func (u Undo) Entered(branch string) bool {
	return slices.ContainsFunc(u.steps, func(s undoStep) bool { return s.move.to.branch == branch && s.move.from.branch != branch })
}

// Code implements codec.Value.
func (u *Undo) Code(c *codec.Codec) {
	version := codeVersion(c)
	u.pushed.Code(c)
	codec.Slice(c, &u.steps, func(s *undoStep) {
		s.before.Code(c)
		s.move.Code(c)
		if version >= 2 {
			codeOptional(c, &s.merging, validID)
			codec.Values(c, &s.conflicts)
		}
	})
	if version >= 2 {
		u.taken.Code(c)
		c.Bool(&u.joins)
	}
}

// NeedRevertible refuses to take a pull back while git is in the middle of something else, or a join once it has been built on.
// Taking back only its files would make them look like edits that remove the remote's work.
func NeedRevertible(ctx context.Context, root string, undo Undo) error {
	const otherLink = "if a pull of another link did that, undo that one first"
	t := newTask(ctx)
	for _, step := range undo.steps {
		r := t.openHostRepo(root, step.before.path)
		now, state := readRepo(ctx, step.before.path, r.Repo), mergeGone
		from, to := step.move.from, step.move.to
		if step.merging != "" {
			state = r.mergeState(step)
		} else if undo.joins && to != from && now.Head != to.head && now.position() != from && r.contains(now.Head, to.head) {
			state = mergeBuiltOn
		}
		switch {
		case state == mergeOpen:
		case now.Busy != 0:
			t.refuse(codeBusy, "a git command is unfinished here"+where(now.Path)+"; nothing was changed",
				"finish it, then run the same command again; "+otherLink)
		case state == mergeBuiltOn:
			t.refuse("git_built_on", "commits have been added since that merge"+where(now.Path)+"; nothing was changed",
				otherLink+"; else revert the commits with git, or get a file's earlier version with `sow restore PATH`")
		}
	}
	return t.Err()
}

// Revert takes back a pull's moves, finished or not, in the workspace at root
// and in its link's memory. It leaves a repository whose HEAD has moved since,
// and any path staged since. The remote's commits stay on the side refs.
func Revert(ctx context.Context, root string, memory *Memory, undo Undo) (Notes, error) {
	var notes Notes
	t := newTask(ctx)
	for _, step := range slices.Backward(undo.steps) {
		r, m := t.openHostRepo(root, step.before.path), step.move
		if step.merging != "" {
			m = r.abandon(step)
		}
		now := r.head()
		reversible := now == m.from || now == m.to
		if reversible {
			r.reverse(m, now)
		}
		switch {
		case t.failed():
			return notes, t.Err()
		case reversible:
			memory.restore(undo, step)
		default:
			notes = append(notes, Note{Code: "git_not_reverted",
				Message: "HEAD has moved since that pull" + where(step.before.path) + ", so commits and the index stay as they are"})
		}
	}
	return notes, nil
}

// restore takes the memory of one repository back to before a step.
func (m *Memory) restore(undo Undo, step undoStep) {
	record := m.of(step.before.path)
	record.position, record.staged, record.sent = step.before.position, step.before.staged, step.before.sent
	record.earlier = step.before.earlier
	if step.before.path == "" {
		m.Branch, m.taken = step.before.branch, undo.taken
	}
	m.pushed, m.pulled = mark{sender: undo.pushed.sender, refs: undo.pushed.refs}, mark{}
	m.merging = m.merging && step.merging == ""
}

func reversed(edits []change) []change {
	return transform(edits, func(edit change) change { return change{edit.path, edit.to, edit.from} })
}

// reverse undoes m, with HEAD now at either of its ends.
func (r *repo) reverse(m move, now position) {
	r.editIndex(reversed(m.edits))
	if now != m.from {
		r.moveHead(now, m.from)
	}
	if r.tipOf(m.to.branch) == m.to.head {
		r.moveBranch(m.to.branch, m.to.head, m.displaced)
	}
}
