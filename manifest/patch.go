package manifest

import (
	"encoding/binary"
	"math"
	"slices"
)

// maxDiffPathBytes bounds the memory that the paths of one decoded diff can take.
const maxDiffPathBytes = 1 << 30

// AppendDiff appends what a holder of base needs to build current: only the
// changes, with a moved directory as one operation.
func AppendDiff(dst []byte, base, current *Node) []byte {
	moves, rest := Moves(base, Diff(base, current))
	dst = binary.AppendUvarint(append(dst, EncodingVersion), uint64(len(moves)))
	for _, m := range moves {
		dst = AppendPath(AppendPath(dst, "", m.From), m.From, m.To)
	}
	dst = binary.AppendUvarint(dst, uint64(len(rest)))
	previous := ""
	for _, c := range rest {
		dst = AppendEntry(AppendPath(dst, previous, c.Path), c.New)
		previous = c.Path
	}
	return dst
}

// ApplyDiff reverses [AppendDiff]. It is safe on hostile input: the result is
// a well-formed tree within the limits, with hashes computed here.
func ApplyDiff(base *Node, data []byte) (*Node, error) {
	r := reader{data: data}
	r.require(r.number(math.MaxUint8) == EncodingVersion)
	var moves []Move
	for n := r.number(MaxEntries); n > 0 && r.err == nil; n-- {
		from := r.path("")
		moves = append(moves, Move{From: from, To: r.path(from)})
	}
	var changes []Change
	previous, entries, pathBytes := "", 0, 0
	for n := r.number(MaxEntries); n > 0 && r.err == nil; n-- {
		c := Change{Path: r.path(previous)}
		r.entry(&c.New)
		// A parent must be named or known, or one long path could stand for hundreds of nodes.
		dir, _ := Split(c.Path)
		r.require(ComparePaths(previous, c.Path) < 0 && (Within(previous, dir) || base.Find(dir) != nil))
		entries, pathBytes = entries+1, pathBytes+len(c.Path)
		r.require(pathBytes <= maxDiffPathBytes)
		changes, previous = append(changes, c), c.Path
	}
	r.require(r.at == len(data) && ValidMoves(base, moves))
	if r.err != nil {
		return nil, r.err
	}
	for _, m := range moves {
		changes = append(changes, m.Changes(base)...)
	}
	if len(moves) > 0 {
		if slices.ContainsFunc(changes[entries:], func(c Change) bool { return !ValidPath(c.Path) }) {
			return nil, ErrMalformed
		}
		Sort(changes)
	}
	return Apply(base, changes), nil
}
