package decide

import (
	"slices"

	"github.com/sow/sow/manifest"
)

// Choose returns, sorted, the cases that a resolve of paths is about, and the paths that have none.
// No paths stand for the whole workspace.
//
// A path chooses all that waits at or below it. Only where nothing does, it chooses what
// a push alone calls a conflict: a file that a pull would merge, or a remote file above it.
func (p Plan) Choose(paths []string) (chosen []Case, unmatched []string) {
	if len(paths) == 0 {
		paths = []string{""}
	}
	for _, path := range paths {
		below := func(c Case) bool { return manifest.Within(c.Path, path) }
		above := func(c Case) bool { return c.Have.Kind == manifest.Dir && manifest.Within(path, c.Path) }
		found := matching(p.Waiting, below)
		if len(found) == 0 {
			found = append(matching(p.Merging, below), matching(p.Waiting, above)...)
		}
		if len(found) == 0 {
			unmatched = append(unmatched, path)
		}
		chosen = append(chosen, found...)
	}
	slices.SortFunc(chosen, func(a, b Case) int { return manifest.ComparePaths(a.Path, b.Path) })
	return slices.CompactFunc(chosen, func(a, b Case) bool { return a.Path == b.Path }), unmatched
}

func matching(cases []Case, match func(Case) bool) []Case {
	var found []Case
	for _, c := range cases {
		if match(c) {
			found = append(found, c)
		}
	}
	return found
}

// Objection is why the remote's version of a case cannot be written, although the user has chosen it.
type Objection uint8

// The objections.
const (
	// NoObjection lets it be written.
	NoObjection Objection = iota
	// InTheWay means that it would replace something that sow does not carry, or cannot read.
	InTheWay
	// NameClash means that it would replace a file of another spelling.
	NameClash
	// ChangedSinceShown means that the user has seen another version.
	ChangedSinceShown
	// NotShown means that it is held, and that the user has not seen it.
	NotShown
)

// Objection checks a chosen case against the sorted changes that the user was last shown.
func (c Case) Objection(shown []manifest.Change) Objection {
	at, wasShown := manifest.Search(shown, c.Path)
	switch situation := c.Situation(); {
	case situation == Occupied || situation == LocalUnreadable || situation == LocalUnstable || situation == LocalBusy:
		return InTheWay
	case situation == NameTaken:
		return NameClash
	case wasShown && !shown[at].New.Same(c.New):
		return ChangedSinceShown
	case !wasShown && situation == Held:
		return NotShown
	}
	return NoObjection
}
