package gitsync

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/base/codec"
)

// unlisted is the work in a repository that is on no branch, and that only tags or other refs keep.
type unlisted struct {
	// refs have their full names, and the commits that they lead to.
	refs []position
	// fresh are their commits that are not known to be elsewhere.
	fresh []string
}

func (u *unlisted) Code(c *codec.Codec) {
	codec.Values(c, &u.refs)
	codeIDs(c, &u.fresh)
}

const jujutsuPrefix = "refs/jj/"

// findUnlisted returns what the refs keep beyond the history of except, and the commits that the host sent.
// Stashes are listed by themselves.
func (r *repo) findUnlisted(except []string) (u unlisted) {
	names := filter(r.lines("", "for-each-ref", "--format=%(refname)"), func(name string) bool {
		return validName(name) && name != "refs/stash" && !strings.HasPrefix(name, "refs/prefetch/")
	})
	commits := r.describeObjects(transform(names, func(name string) string { return name + "^{commit}" }), "%(objectname)")
	isWork := r.jujutsuWork()
	var refs []position
	for i, commit := range commits {
		if validID(commit) && (!strings.HasPrefix(names[i], jujutsuPrefix) || isWork(commit)) {
			refs = append(refs, position{names[i], commit})
		}
	}
	if len(refs) == 0 {
		return u
	}
	tips := transform(refs, func(at position) string { return at.head })
	nodes := r.listCommits(revRange(tips, except), "--topo-order", "--max-age="+r.clonedAt(), "--max-count="+strconv.Itoa(maxFresh))
	u.fresh = without(idsOf(nodes), r.sentByHost(nodes))
	keepsWork := setOf(u.fresh)
	for _, n := range slices.Backward(nodes) {
		keepsWork[n.id] = keepsWork[n.id] || slices.ContainsFunc(n.parents, keepsWork.has)
	}
	u.refs = filter(refs, func(at position) bool { return keepsWork[at.head] || len(nodes) == maxFresh })
	return u
}

// sentByHost returns those of nodes that HEAD first reached by a move of sow's, as far as its reflog tells.
func (r *repo) sentByHost(nodes []commitNode) (sent []string) {
	unreached := byID(nodes)
	reach := func(tip string) (commits []string) {
		for queue := []string{tip}; len(queue) > 0; queue = queue[1:] {
			if n, ok := unreached[queue[0]]; ok {
				delete(unreached, n.id)
				commits, queue = append(commits, n.id), append(queue, n.parents...)
			}
		}
		return commits
	}
	for entry := range strings.Lines(r.headLog()) {
		from, rest, _ := strings.Cut(entry, " ")
		to, _, _ := strings.Cut(rest, " ")
		reach(from) // the entries that led there may have expired
		if commits := reach(to); strings.HasSuffix(entry, "\tsow\n") {
			sent = append(sent, commits...)
		}
	}
	return sent
}

// headLog returns the main HEAD's reflog, oldest first. It is empty if git keeps no file of it.
func (r *repo) headLog() string { return string(readFile(r.CommonDir + "/logs/HEAD")) }

// clonedAt returns when the repository was cloned, in seconds since 1970, or "0".
// A clone gets all of its origin's tags, and no ref records which those were. Their commits are older than it.
func (r *repo) clonedAt() string {
	first, _, _ := strings.Cut(r.headLog(), "\n")
	stamp, _, cloned := strings.Cut(first, "\tclone: ")
	if fields := strings.Fields(stamp); cloned && len(fields) > 2 {
		return fields[len(fields)-2]
	}
	return "0"
}

// jujutsuWork returns the test for the commits that jujutsu shows as work. Its refs also keep each
// earlier version of those, and the working copy, whose files a pull brings. If it cannot be asked, all count.
func (r *repo) jujutsuWork() func(commit string) bool {
	top := strings.TrimSuffix(r.Top, jujutsuStore)
	if exists(top+"/.jj") && !foreign(r.Repo) {
		cmd := exec.CommandContext(r.ctx, "jj", "log", "--ignore-working-copy", "--no-pager", "--no-graph", "--color=never",
			"--revisions", "all() ~ (@ & visible_heads())", "--template", `commit_id ++ "\n"`)
		cmd.Dir = top
		if out, err := cmd.Output(); err == nil {
			return setOf(strings.Fields(string(out))).has
		}
	}
	return func(string) bool { return true }
}
