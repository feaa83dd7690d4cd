package decide

import (
	"slices"

	"github.com/sow/sow/internal/git/gitpatch"
	"github.com/sow/sow/manifest"
)

// Work is this side's uncommitted work in one file, as far as the remote was given it. The nil value is none.
type Work struct {
	history History
	// whole means that it is not told by lines: the file is new, deleted or no text, or its mode changed.
	whole bool
	hunks []hunk
	// head has the committed lines, and theirs counts those that the remote has added or removed since.
	head   []string
	theirs counts
}

// hunk is a change to the committed lines from start to end.
type hunk struct {
	start, end int
	// removed has the numbers of the committed lines that go, and added the new lines.
	removed []int
	added   []string
}

func hunksOf(head, version []string) []hunk {
	var hunks []hunk
	for _, d := range gitpatch.Differences(head, version) {
		h := hunk{start: d.Start, end: d.End, added: version[d.ReplStart:d.ReplEnd]}
		for line := d.Start; line < d.End; line++ {
			h.removed = append(h.removed, line)
		}
		hunks = append(hunks, h)
	}
	return hunks
}

func (h hunk) empty() bool { return len(h.removed)+len(h.added) == 0 }

// Work returns what this side has changed in the baseline's version since Head, and still has in the local one.
func (h History) Work(local manifest.Entry) *Work {
	remote, own := h.sinceHead()
	removedThere := !h.Base.IsLeaf() && len(remote) > 0 && !remote[0].New.IsLeaf()
	if !own || removedThere || local.Same(h.Head) || local.IsLeaf() != h.Base.IsLeaf() {
		return nil
	}
	// In a file that the remote made, perhaps by a rename, the work is what this side has changed since.
	if len(remote) > 0 && !h.Head.IsLeaf() {
		if first := remote[len(remote)-1]; !first.Old.IsLeaf() && first.New.IsLeaf() {
			h.Head = first.New
			return h.Work(local)
		}
	}
	w := &Work{history: h, whole: true}
	if h.Head.Kind != manifest.File || h.Base.Kind != manifest.File {
		return w
	}
	head, haveHead := h.lines(h.Head)
	base, haveBase := h.lines(h.Base)
	if !haveHead || !haveBase {
		return w
	}
	w.head, w.theirs = head, h.theirLines(remote, head)
	w.hunks = w.ownPart(hunksOf(head, base))
	if now, ok := h.lines(local); ok && !local.Same(h.Base) {
		current := w.revision(now)
		w.hunks = slices.DeleteFunc(w.hunks, current.takesBack)
	}
	theirMode := slices.ContainsFunc(remote, func(c manifest.Change) bool { return c.Old.Exec != c.New.Exec })
	w.whole = len(w.hunks) == 0
	if w.whole && (h.Base.Exec == h.Head.Exec || theirMode) {
		return nil
	}
	return w
}

// theirLines counts the lines that the remote's changes, newest first, added or removed.
// What it wrote in place of this side's lines, as a formatter does, is still this side's work.
func (h History) theirLines(remote []manifest.Change, head []string) counts {
	theirs := counts{}
	texts, _ := h.texts(remote)
	for _, text := range slices.Backward(texts) {
		own := make([]bool, len(text.before))
		for _, d := range gitpatch.Differences(head, text.before) {
			for line := d.ReplStart; line < d.ReplEnd; line++ {
				own[line] = theirs[text.before[line]] <= 0
			}
		}
		for _, d := range gitpatch.Differences(text.before, text.after) {
			theirs.add(text.before[d.Start:d.End], -1)
			if !slices.Contains(own[d.Start:d.End], true) {
				theirs.add(text.after[d.ReplStart:d.ReplEnd], 1)
			}
		}
	}
	return theirs
}

// ownPart returns hunks less the lines that the remote added or removed.
func (w *Work) ownPart(hunks []hunk) []hunk {
	accounted := counts{}
	// theirs reports whether the remote is known to have added the line once more, or with a step of -1, removed it.
	theirs := func(line string, step int) bool {
		if (w.theirs[line]-accounted[line])*step <= 0 {
			return false
		}
		accounted[line] += step
		return true
	}
	for i, h := range hunks {
		hunks[i].added = slices.DeleteFunc(slices.Clone(h.added), func(line string) bool { return theirs(line, 1) })
		hunks[i].removed = slices.DeleteFunc(h.removed, func(line int) bool { return theirs(w.head[line], -1) })
	}
	return slices.DeleteFunc(hunks, hunk.empty)
}

// NeedsText reports whether [Work.DiscardedBy] has to read the remote's version.
func (w *Work) NeedsText(remote manifest.Entry) bool {
	return w != nil && !w.whole && remote.Kind == manifest.File && remote.Hash != w.history.Head.Hash
}

// DiscardedBy reports whether the remote's version removes the file, or takes all the work in it back to the committed text.
func (w *Work) DiscardedBy(remote manifest.Entry) bool {
	switch {
	case w == nil:
		return false
	case !remote.IsLeaf():
		return w.history.Base.IsLeaf()
	case w.whole:
		return remote.Same(w.history.Head)
	case !w.NeedsText(remote):
		return remote.Kind == manifest.File
	}
	lines, ok := w.history.lines(remote)
	if !ok {
		return false
	}
	theirs := w.revision(lines)
	return !slices.ContainsFunc(w.hunks, func(own hunk) bool { return !theirs.takesBack(own) })
}

// revision is another version of a file, as it differs from the committed one.
type revision struct {
	*Work
	changes []hunk
	added   counts
	removed map[int]bool
}

func (w *Work) revision(lines []string) revision {
	r := revision{Work: w, changes: hunksOf(w.head, lines), added: counts{}, removed: map[int]bool{}}
	for _, h := range r.changes {
		r.added.add(h.added, 1)
		for _, line := range h.removed {
			r.removed[line] = true
		}
	}
	return r
}

// takesBack reports that the revision has the committed text where own is, or only the remote's earlier edits.
// Lines that were moved or rewritten are not taken back.
func (r revision) takesBack(own hunk) bool {
	missing := func(line string) bool { return r.added[line] == 0 }
	moved := len(own.added) > 0 && !slices.ContainsFunc(own.added, missing)
	if moved || slices.ContainsFunc(own.removed, func(line int) bool { return r.removed[line] }) {
		return false
	}
	for _, h := range r.changes {
		if h.end < own.start || h.start > own.end {
			continue
		}
		// An insertion was rewritten if the same place has other new lines.
		rewritable := len(own.removed) == 0 && h.start <= own.start && own.end <= h.end && len(h.added) > len(h.removed)
		for _, line := range h.added {
			if slices.Contains(own.added, line) || rewritable && r.theirs[line] <= 0 {
				return false
			}
		}
	}
	return true
}
