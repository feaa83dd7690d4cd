package gitsync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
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
func (r *repo) newestCommits(ctx context.Context, s survey) ([]commitNode, error) {
	list := func(limit int) ([]commitNode, error) {
		return r.listCommits(ctx, s.head+"\n", "--max-count="+strconv.Itoa(limit))
	}
	if s.history != HistoryDefault {
		return list(s.history.depth())
	}
	nodes, err := list(tagReach + 1)
	if err != nil {
		return nil, err
	}
	nearestTag := slices.IndexFunc(nodes[:min(len(nodes), tagReach)], func(n commitNode) bool { return s.tagged[n.id] })
	short := nodes[:min(len(nodes), max(shortHistory, nearestTag+1))]
	// Only a first push weighs the rest.
	if len(short) == len(nodes) || len(s.haves) > 0 || r.partial {
		return short, nil
	}
	if len(nodes) <= tagReach {
		if r.addsLittle(ctx, short, nodes) {
			return nodes, nil
		}
		return short, nil
	}
	counts, err := r.objectCounts(ctx)
	if err != nil || counts["size"]+counts["size-pack"] > tinyRepoKiB {
		return short, err
	}
	return list(-1)
}

// addsLittle reports that all takes little more room than part. A git before 2.31 cannot tell.
func (r *repo) addsLittle(ctx context.Context, part, all []commitNode) bool {
	var sizes [2]int64
	var group errgroup.Group
	for i, nodes := range [][]commitNode{part, all} {
		group.Go(func() error {
			ids := slices.Collect(maps.Keys(byID(nodes)))
			size, err := r.text(ctx, each("", ids, "\n"), "rev-list", "--objects", "--no-walk", "--disk-usage", "--stdin")
			if err == nil {
				sizes[i], err = strconv.ParseInt(size, 10, 64)
			}
			return err
		})
	}
	return group.Wait() == nil && sizes[1]-sizes[0] <= max(littleBytes, sizes[0]/littleShare)
}

// describeShare says how many of the commits of tips were sent, as in "200 of 2561".
func (r *repo) describeShare(ctx context.Context, sent int, tips []string) (string, error) {
	text, err := r.text(ctx, each("", tips, "\n"), "rev-list", "--count", "--max-count="+strconv.Itoa(maxCounted+1), "--stdin")
	if err != nil {
		return "", err
	}
	total, err := strconv.ParseInt(text, 10, 64)
	if total > maxCounted {
		return fmt.Sprintf("%d of more than %d", sent, maxCounted), err
	}
	return fmt.Sprintf("%d of %d", sent, total), err
}
