package manifest

import "slices"

// Move is a directory of the base that stands elsewhere, unchanged.
type Move struct {
	From, To string
}

// Moves finds the directories that sorted changes move whole, and returns them
// with the changes that remain. changes itself is left as it is.
func Moves(base *Node, changes []Change) (moves []Move, rest []Change) {
	removed := map[Hash][]string{}
	for i, c := range changes {
		if c.RemovesDir() && c.New.Kind == Absent {
			if n := base.Find(c.Path); len(n.children()) > 0 && len(subtree(changes, i)) == n.Totals().Entries+1 {
				removed[n.Hash] = append(removed[n.Hash], c.Path)
			}
		}
	}
	if len(removed) == 0 {
		return nil, changes
	}
	after := Apply(base, changes)
	moved := make([]bool, len(changes))
	for i, c := range changes {
		if moved[i] || !c.MakesDir() || c.Old.Kind != Absent {
			continue
		}
		hash := after.Find(c.Path).Hash
		for len(removed[hash]) > 0 && !moved[i] {
			from := removed[hash][0]
			removed[hash] = removed[hash][1:]
			start, _ := Search(changes, from)
			size := len(subtree(changes, start))
			if len(subtree(changes, i)) != size || slices.Contains(moved[start:start+size], true) {
				continue
			}
			moves = append(moves, Move{From: from, To: c.Path})
			for k := range size {
				moved[start+k], moved[i+k] = true, true
			}
		}
	}
	for i, c := range changes {
		if !moved[i] {
			rest = append(rest, c)
		}
	}
	return moves, rest
}

// subtree returns changes[i] and the changes below its path.
func subtree(changes []Change, i int) []Change {
	end := i + 1
	for end < len(changes) && Within(changes[end].Path, changes[i].Path) {
		end++
	}
	return changes[i:end]
}

// Changes spells m out path by path: what goes, then what comes. Each half is sorted, which makes [Sort] quick.
func (m Move) Changes(base *Node) []Change {
	source := base.Find(m.From)
	changes := make([]Change, 0, 2*(source.Totals().Entries+1))
	changes = append(changes, Change{Path: m.From, Old: source.Value()})
	for path, n := range source.All() {
		changes = append(changes, Change{Path: m.From + "/" + path, Old: n.Value()})
	}
	changes = append(changes, Change{Path: m.To, New: source.Value()})
	for path, n := range source.All() {
		changes = append(changes, Change{Path: m.To + "/" + path, New: n.Value()})
	}
	return changes
}

// ValidMoves reports whether each move takes a directory of base to a new path, and no two touch.
func ValidMoves(base *Node, moves []Move) bool {
	ends := make([]string, 0, 2*len(moves))
	for _, m := range moves {
		if !ValidPath(m.From) || !ValidPath(m.To) || base.At(m.From).Kind != Dir || base.Find(m.To) != nil {
			return false
		}
		ends = append(ends, m.From, m.To)
	}
	slices.SortFunc(ends, ComparePaths)
	for i := 1; i < len(ends); i++ {
		if Within(ends[i], ends[i-1]) {
			return false
		}
	}
	return true
}
