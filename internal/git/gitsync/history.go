package gitsync

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
)

// survey is the question of which commits to send. What the remote says
// enters only as haves and cuts, and both can only make the answer smaller.
type survey struct {
	head string
	// others are tips that go with their history down to where it meets head's.
	others []string
	// since is an earlier head. If head descends from it, all between goes.
	since   string
	history History
	tagged  set
	// haves are commits on the remote, with their history down to cuts.
	haves, cuts []string
	// withheld reports a path that no commit sent may hold. It may be nil.
	withheld func(path string) bool
}

// selection is the answer to a survey.
type selection struct {
	tips []string
	sent set
	// had reports whether the remote has a commit that the walk met.
	had func(commit string) bool
	// cuts are the commits that go without their parents.
	cuts []string
	// shortened reports a cut for length, and hidden holds paths that caused one.
	shortened bool
	hidden    set
}

type commitNode struct {
	id, tree string
	parents  []string
	boundary bool
}

func (r *repo) listCommits(ctx context.Context, revisions string, options ...string) ([]commitNode, error) {
	lines, err := r.lines(ctx, revisions, slices.Concat([]string{"rev-list", "--format=%m %H %T %P"}, options, []string{"--stdin"})...)
	var nodes []commitNode
	for _, line := range lines {
		if f := strings.Fields(line); f[0] != "commit" {
			nodes = append(nodes, commitNode{f[1], f[2], f[3:], f[0] == "-"})
		}
	}
	return nodes, err
}

// cutAt returns r as it would be if its history also ended at cuts, until done.
func (r *repo) cutAt(cuts []string) (view *repo, done func(), err error) {
	if len(cuts) == 0 {
		return r, func() {}, nil
	}
	path, done, err := scratch("")
	if err != nil {
		return nil, nil, err
	}
	if err := os.WriteFile(path, []byte(each("", slices.Concat(cuts, r.shallow()), "\n")), 0o600); err != nil {
		done()
		return nil, nil, err
	}
	return r.with("GIT_SHALLOW_FILE=" + path), done, nil
}

// window returns the commits that may be sent, and the tips among them.
func (r *repo) window(ctx context.Context, s survey) (map[string]commitNode, []string, error) {
	nodes, err := r.newestCommits(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	tips := []string{s.head}
	for _, other := range s.others {
		between, err := r.listCommits(ctx, s.head+"..."+other+"\n", "--boundary")
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(between, func(n commitNode) bool { return n.boundary }) {
			nodes, tips = append(nodes, between...), append(tips, other)
		}
	}
	if follows, err := r.contains(ctx, s.head, s.since); err != nil {
		return nil, nil, err
	} else if follows && s.since != "" {
		newer, err := r.listCommits(ctx, s.since+".."+s.head+"\n")
		if err != nil {
			return nil, nil, err
		}
		nodes = append(nodes, newer...)
	}
	return byID(nodes), tips, nil
}

func byID(nodes []commitNode) map[string]commitNode {
	m := make(map[string]commitNode, len(nodes))
	for _, n := range nodes {
		m[n.id] = n
	}
	return m
}

// choose answers a survey. The caller has checked the trees of its tips.
func (r *repo) choose(ctx context.Context, s survey) (selection, error) {
	sel := selection{tips: distinct(append([]string{s.head}, s.others...)...), sent: set{}, hidden: set{}, had: func(string) bool { return false }}
	if s.head == "" {
		sel.tips = nil
		return sel, nil
	}
	var nodes map[string]commitNode
	if len(s.haves) > 0 || s.history == HistoryAll {
		view, done, err := r.cutAt(s.cuts)
		if err != nil {
			return sel, err
		}
		defer done()
		listed, err := view.listCommits(ctx, each("", sel.tips, "\n")+each("^", s.haves, "\n"))
		if err != nil {
			return sel, err
		}
		lacking := byID(listed)
		nodes, sel.had = lacking, func(commit string) bool { return lacking[commit].id == "" }
	}
	if s.history != HistoryAll {
		var err error
		if nodes, sel.tips, err = r.window(ctx, s); err != nil {
			return sel, err
		}
	}
	for id := range nodes {
		if sel.had(id) {
			delete(nodes, id)
		}
	}
	barred, err := r.barredEdges(ctx, s, nodes, sel.had)
	if err != nil {
		return sel, err
	}
	ownCuts := setOf(r.shallow())
	for queue := slices.Clone(sel.tips); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if sel.sent[id] || sel.had(id) {
			continue
		}
		sel.sent[id] = true
		node, inside := nodes[id]
		outside := len(filter(node.parents, func(p string) bool { return nodes[p].id == "" && !sel.had(p) }))
		path, isBarred := barred[id]
		switch {
		case isBarred && path != "":
			sel.hidden[path] = true
		case ownCuts[id] || isBarred:
		case !inside || outside > 0 && (outside == len(node.parents) || r.partial):
			sel.shortened = true
		default:
			// A cut takes all of a commit's parents, so a merge brings those outside along, each cut itself.
			queue = append(queue, node.parents...)
			continue
		}
		sel.cuts = append(sel.cuts, id)
	}
	return sel, nil
}

// barredEdges returns the commits with a parent that must not be sent: for a
// withheld path, which it gives, or because a partial clone lacks its objects.
// A parent differs from a commit that may go only where their diff says.
func (r *repo) barredEdges(ctx context.Context, s survey, nodes map[string]commitNode, had func(string) bool) (map[string]string, error) {
	barred := map[string]string{}
	if s.withheld == nil && !r.partial {
		return barred, nil
	}
	missing, err := r.missing(ctx, slices.Collect(maps.Keys(nodes)))
	if err != nil {
		return nil, err
	}
	var edges strings.Builder
	for id, node := range nodes {
		for _, parent := range node.parents {
			switch {
			case had(parent) || r.partial && nodes[parent].id == "":
			case missing[node.tree] || missing[nodes[parent].tree]:
				barred[id] = ""
			default:
				edges.WriteString(id + " " + parent + "\n")
			}
		}
	}
	if edges.Len() == 0 {
		return barred, nil
	}
	records, err := r.records(ctx, edges.String(), append([]string{"diff-tree", "--stdin", "-r"}, rawDiff...)...)
	if err != nil {
		return nil, err
	}
	var commit string
	for i := 0; i < len(records); i++ {
		if records[i][0] != ':' {
			commit = records[i]
			continue
		}
		ch := parseChange(records[i], records[i+1])
		i++
		if ch.from.id != "" && s.withheld != nil && s.withheld(ch.path) {
			barred[commit] = ch.path
		} else if _, known := barred[commit]; !known && missing[ch.from.id] {
			barred[commit] = ""
		}
	}
	return barred, nil
}

// missing returns the trees and blobs of the given commits that a partial clone has not fetched.
func (r *repo) missing(ctx context.Context, commits []string) (set, error) {
	missing := set{}
	if !r.partial || len(commits) == 0 {
		return missing, nil
	}
	lines, err := r.lines(ctx, each("", commits, "\n"), "rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", "--stdin")
	for _, line := range lines {
		missing[strings.TrimPrefix(line, "?")] = true
	}
	return missing, err
}
