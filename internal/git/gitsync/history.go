package gitsync

import (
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

func (r *repo) listCommits(revisions string, options ...string) []commitNode {
	var nodes []commitNode
	for _, line := range r.lines(revisions, slices.Concat([]string{"rev-list", "--format=%m %H %T %P"}, options, []string{"--stdin"})...) {
		if f := strings.Fields(line); f[0] != "commit" {
			nodes = append(nodes, commitNode{f[1], f[2], f[3:], f[0] == "-"})
		}
	}
	return nodes
}

func idsOf(nodes []commitNode) []string {
	return transform(nodes, func(n commitNode) string { return n.id })
}

// boundaryOf returns the commits that a listing with --boundary stands on.
func boundaryOf(nodes []commitNode) []string {
	return idsOf(filter(nodes, func(n commitNode) bool { return n.boundary }))
}

// cutAt returns r as it would be if its history also ended at cuts, until done.
func (r *repo) cutAt(cuts []string) (view *repo, done func()) {
	if len(cuts) == 0 {
		return r, func() {}
	}
	path, done := r.scratch("")
	r.do(func() error {
		return os.WriteFile(path, []byte(each("", slices.Concat(cuts, r.shallow()), "\n")), 0o600)
	})
	return r.with("GIT_SHALLOW_FILE=" + path), done
}

// window returns the commits that may be sent, and the tips among them.
func (r *repo) window(s survey) (map[string]commitNode, []string) {
	nodes, tips := r.newestCommits(s), []string{s.head}
	for _, other := range s.others {
		if between := r.listCommits(s.head+"..."+other+"\n", "--boundary"); len(boundaryOf(between)) > 0 {
			nodes, tips = append(nodes, between...), append(tips, other)
		}
	}
	if s.since != "" && s.since != s.head && r.contains(s.head, s.since) {
		nodes = append(nodes, r.listCommits(s.since+".."+s.head+"\n")...)
	}
	return byID(nodes), tips
}

func byID(nodes []commitNode) map[string]commitNode {
	m := make(map[string]commitNode, len(nodes))
	for _, n := range nodes {
		m[n.id] = n
	}
	return m
}

// choose answers a survey. The caller has checked the trees of its tips.
func (r *repo) choose(s survey) selection {
	sel := selection{sent: set{}, hidden: set{}, had: func(string) bool { return false }}
	if s.head == "" {
		return sel
	}
	sel.tips = distinct(append([]string{s.head}, s.others...)...)
	var nodes map[string]commitNode
	if len(s.haves) > 0 || s.history == HistoryAll {
		view, done := r.cutAt(s.cuts)
		defer done()
		lacking := byID(view.listCommits(revRange(sel.tips, s.haves)))
		nodes, sel.had = lacking, func(commit string) bool { return lacking[commit].id == "" }
	}
	if s.history != HistoryAll {
		nodes, sel.tips = r.window(s)
	}
	maps.DeleteFunc(nodes, func(id string, _ commitNode) bool { return sel.had(id) })
	barred, ownCuts := r.barredEdges(s, nodes, sel.had), setOf(r.shallow())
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
	return sel
}

// barredEdges returns the commits with a parent that must not be sent: for a
// withheld path, which it gives, or because a partial clone lacks its objects.
// A parent differs from a commit that may go only where their diff says.
func (r *repo) barredEdges(s survey, nodes map[string]commitNode, had func(string) bool) map[string]string {
	barred := map[string]string{}
	if s.withheld == nil && !r.partial {
		return barred
	}
	missing := r.missing(slices.Collect(maps.Keys(nodes)))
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
		return barred
	}
	records := r.records(edges.String(), append([]string{"diff-tree", "--stdin", "-r"}, rawDiff...)...)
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
	return barred
}

// missing returns the trees and blobs of the given commits that a partial clone has not fetched.
func (r *repo) missing(commits []string) set {
	if !r.partial || len(commits) == 0 {
		return nil
	}
	lines := r.lines(revRange(commits, nil), "rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", "--stdin")
	return setOf(cutPrefixes(lines, "?"))
}
