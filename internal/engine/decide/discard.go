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
	if !own || local.Same(h.Head) || local.IsLeaf() != h.Base.IsLeaf() {
		return nil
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
	w.head = head
	w.theirs, _ = h.net(remote)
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

// Renames finds the removed files that have arrived under another name, edited or not, as git would
// tell them. Each added file explains one. text is asked only if some removal has no exact match.
func Renames(removed, added []manifest.Change, text func() func(manifest.Entry) (string, bool)) map[string]bool {
	renamed := map[string]bool{}
	unclaimed := map[manifest.Entry]int{}
	content := func(e manifest.Entry) manifest.Entry { return manifest.Entry{Hash: e.Hash, Target: e.Target} }
	for _, c := range added {
		unclaimed[content(c.New)]++
	}
	var unmatched []manifest.Change
	for _, c := range removed {
		if unclaimed[content(c.Old)] > 0 {
			unclaimed[content(c.Old)]--
			renamed[c.Path] = true
		} else {
			unmatched = append(unmatched, c)
		}
	}
	if len(unmatched) == 0 || len(added) == 0 || max(len(unmatched), len(added)) > MaxEditedRenames {
		return renamed
	}
	h := History{Text: text()}
	for _, to := range added {
		after, _ := h.lines(to.New)
		for _, from := range unmatched {
			before, _ := h.lines(from.Old)
			if !renamed[from.Path] && unclaimed[content(to.New)] > 0 && mostlyKept(before, after) {
				unclaimed[content(to.New)]--
				renamed[from.Path] = true
			}
		}
	}
	return renamed
}

// MaxEditedRenames bounds the files on either side among which [Renames] compares text.
const MaxEditedRenames = 100

// mostlyKept reports that over half of the text of before is in after.
func mostlyKept(before, after []string) bool {
	left := count(after)
	kept, total := 0, 0
	for _, line := range before {
		total += len(line)
		if left[line] > 0 {
			left[line]--
			kept += len(line)
		}
	}
	return 2*kept > total
}
