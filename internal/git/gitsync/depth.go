package gitsync

import (
	"fmt"
	"slices"
	"strconv"
)

// The default history.
const (
	shortHistory = 200
	// tagReach is how far a short history stretches to the nearest tag, for `git describe`.
	tagReach = 1000
	// All of a history goes if the repository is at most tinyRepoKiB, or if the
	// rest adds at most littleBytes, or one littleShare of what goes anyway.
	tinyRepoKiB = 512
	littleBytes = 128 << 10
	littleShare = 10
	// maxCounted bounds the walk that tells how many commits there are in all.
	maxCounted = 50000
)

// depth returns how many of the newest commits h stands for at least, or 0 for all.
func (h History) depth() int {
	if h == HistoryDefault {
		return shortHistory
	}
	return max(int(h), 0)
}

// newestCommits returns the commits of head that the history setting asks for, newest first.
func (r *repo) newestCommits(s survey) []commitNode {
	list := func(limit int) []commitNode { return r.listCommits(s.head+"\n", "--max-count="+strconv.Itoa(limit)) }
	if s.history != HistoryDefault {
		return list(s.history.depth())
	}
	nodes := list(tagReach + 1)
	nearestTag := slices.IndexFunc(nodes[:min(len(nodes), tagReach)], func(n commitNode) bool { return s.tagged[n.id] })
	short := nodes[:min(len(nodes), max(shortHistory, nearestTag+1))]
	switch {
	case len(short) == len(nodes) || len(s.haves) > 0 || r.partial:
		// Only a first push weighs the rest.
	case len(nodes) <= tagReach && r.addsLittle(short, nodes):
		return nodes
	case len(nodes) > tagReach && r.objectCounts().sizeKiB() <= tinyRepoKiB:
		return list(-1)
	}
	return short
}

// addsLittle reports that all takes little more room than part. A git before 2.31 cannot tell.
func (r *repo) addsLittle(part, all []commitNode) bool {
	trial := r.attempt()
	size := func(nodes []commitNode) int {
		return trial.number(revRange(idsOf(nodes), nil), "rev-list", "--objects", "--no-walk", "--disk-usage", "--stdin")
	}
	whole := make(chan int)
	go func() { whole <- size(all) }()
	partSize := size(part)
	return <-whole-partSize <= max(littleBytes, partSize/littleShare) && !trial.failed()
}

// describeShare says how many of the commits of tips were sent, as in "200 of 2561".
func (r *repo) describeShare(sent int, tips []string) string {
	total := r.number(revRange(tips, nil), "rev-list", "--count", "--max-count="+strconv.Itoa(maxCounted+1), "--stdin")
	if total > maxCounted {
		return fmt.Sprintf("%d of more than %d", sent, maxCounted)
	}
	return fmt.Sprintf("%d of %d", sent, total)
}
