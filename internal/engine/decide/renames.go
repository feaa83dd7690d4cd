package decide

import "github.com/sow/sow/manifest"

// Removal is a file that the remote has removed, with this side's work in it.
type Removal struct {
	manifest.Change
	Work *Work
}

// Renames finds the removed files that have arrived under another name, edited or not, as git would tell them,
// and with the work still in them. Each added file explains one. text is asked only if some removal has no exact match.
func Renames(removed []Removal, added []manifest.Change, text func() func(manifest.Entry) (string, bool)) []manifest.Move {
	var renames []manifest.Move
	claimed := map[string]bool{}
	claim := func(from, to string) {
		renames = append(renames, manifest.Move{From: from, To: to})
		claimed[from], claimed[to] = true, true
	}
	content := func(e manifest.Entry) manifest.Entry { return manifest.Entry{Hash: e.Hash, Target: e.Target} }
	withContent := map[manifest.Entry][]string{}
	for _, c := range added {
		withContent[content(c.New)] = append(withContent[content(c.New)], c.Path)
	}
	var unmatched []Removal
	for _, from := range removed {
		if same := withContent[content(from.Old)]; len(same) > 0 {
			claim(from.Path, same[0])
			withContent[content(from.Old)] = same[1:]
		} else {
			unmatched = append(unmatched, from)
		}
	}
	if len(unmatched) == 0 || len(added) == 0 || max(len(unmatched), len(added)) > MaxEditedRenames {
		return renames
	}
	h := History{Text: text()}
	for _, to := range added {
		after, _ := h.lines(to.New)
		for _, from := range unmatched {
			before, _ := h.lines(from.Old)
			if !claimed[from.Path] && !claimed[to.Path] && mostlyKept(before, after) && !from.Work.DiscardedBy(to.New) {
				claim(from.Path, to.Path)
			}
		}
	}
	return renames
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
