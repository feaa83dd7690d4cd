package gitpatch

import (
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Differences returns the runs of lines in a that give way to runs in b, in order.
//
// lcs finds the fewest, but stops at about 100 changed lines, and replaces all that lies between. A
// larger change is therefore cut at anchors: lines that each side has once, in the same order.
func Differences(a, b []string) []lcs.Diff {
	const surelyFewest = 90
	all, changed := gapDifferences(a, b), 0
	for _, d := range all {
		changed += d.End - d.Start + d.ReplEnd - d.ReplStart
	}
	if changed <= surelyFewest || len(a) == 0 || len(b) == 0 {
		return all
	}
	all = nil
	var done position
	for _, anchor := range append(anchors(a, b), position{len(a), len(b)}) {
		if left, right := a[done.a:anchor.a], b[done.b:anchor.b]; !slices.Equal(left, right) {
			for _, d := range gapDifferences(left, right) {
				all = append(all, lcs.Diff{
					Start: done.a + d.Start, End: done.a + d.End, ReplStart: done.b + d.ReplStart, ReplEnd: done.b + d.ReplEnd,
				})
			}
		}
		done = position{anchor.a + 1, anchor.b + 1}
	}
	return all
}

func gapDifferences(a, b []string) []lcs.Diff {
	if len(a) == 0 || len(b) == 0 {
		return []lcs.Diff{{End: len(a), ReplEnd: len(b)}}
	}
	return lcs.DiffLines(a, b)
}

// position is a line's number on each side, from 0.
type position struct{ a, b int }

// anchors returns the longest series, rising on both sides, of lines that each has once.
func anchors(a, b []string) []position {
	const absent, repeated = -1, -2
	first := make(map[string]int, len(a))
	partner := make([]int, len(a))
	for i, line := range a {
		if earlier, seen := first[line]; seen {
			partner[earlier], partner[i] = repeated, repeated
		} else {
			first[line], partner[i] = i, absent
		}
	}
	for k, line := range b {
		if i, shared := first[line]; shared && partner[i] == absent {
			partner[i] = k
		} else if shared {
			partner[i] = repeated
		}
	}
	var unique []position
	for i, k := range partner {
		if k >= 0 {
			unique = append(unique, position{i, k})
		}
	}
	return longestRising(unique)
}

// longestRising returns the longest series of the positions in which b rises.
func longestRising(positions []position) []position {
	// lowest has, for each length, the least b that a series so long can end in.
	var lowest []int
	before := make([]int, len(positions))
	for i, p := range positions {
		if before[i], _ = slices.BinarySearch(lowest, p.b); before[i] == len(lowest) {
			lowest = append(lowest, 0)
		}
		lowest[before[i]] = p.b
	}
	series := make([]position, len(lowest))
	lacking := len(series)
	for i, p := range slices.Backward(positions) {
		if before[i] == lacking-1 {
			lacking--
			series[lacking] = p
		}
	}
	return series
}
