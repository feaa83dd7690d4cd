package gitsync

import (
	"slices"
	"strconv"

	"github.com/sow/sow/internal/base/codec"
)

// maxFresh bounds the commits that an inventory lists for one tip.
const maxFresh = 10000

// census asks what work the remote's repositories hold.
type census struct {
	carried []knownCommits
	// nested asks for a search for other repositories, and for commits that no branch has.
	nested bool
	// heads are the commits that the host's repositories are on. One that the link does not carry may have them too.
	heads []string
	// snapshot means that the commits of HEAD come home as file edits, and are no work of their own.
	snapshot bool
	// writtenOnly asks for nothing but each holding's written files.
	writtenOnly bool
}

func (q *census) Code(c *codec.Codec) {
	codec.Values(c, &q.carried)
	c.Bool(&q.nested)
	codeIDs(c, &q.heads)
	c.Bool(&q.snapshot)
	c.Bool(&q.writtenOnly)
}

// knownCommits are commits that the host has of the repository at path.
type knownCommits struct {
	path    string
	commits []string
	// since is a commit to compare the index with, or "".
	since string
}

func (k *knownCommits) Code(c *codec.Codec) {
	codeOptional(c, &k.path, validPath)
	codeIDs(c, &k.commits)
	codeOptional(c, &k.since, validID)
}

type holdings []holding

func (h *holdings) Code(c *codec.Codec) {
	codec.Values(c, (*[]holding)(h))
	c.Require(len(*h) <= maxRepos)
}

// holding is the work in one repository.
type holding struct {
	path string
	// gitDir is set in place of path for a repository that has no working tree.
	gitDir     string
	head       tip
	branches   []tip
	unlisted   unlisted
	dirty      []string
	stagedOnly []change
	stashes    []string
	worktrees  []worktree
	unreadable string
	// written holds the files that the index has added or changed since the census's commit.
	written []string
}

func (h *holding) Code(c *codec.Codec) {
	codeOptional(c, &h.path, validPath)
	codeOptional(c, &h.gitDir, validGitDir)
	h.head.Code(c)
	codec.Values(c, &h.branches)
	h.unlisted.Code(c)
	codePaths(c, &h.dirty)
	codec.Values(c, &h.stagedOnly)
	c.Strings(&h.stashes)
	codec.Values(c, &h.worktrees)
	c.String(&h.unreadable)
	codePaths(c, &h.written)
}

// tip is a position, with its fresh commits, which are not known to be elsewhere, and the bases that those stand on.
type tip struct {
	position
	fresh, bases []string
}

func (t *tip) Code(c *codec.Codec) {
	t.position.Code(c)
	codeIDs(c, &t.fresh)
	codeIDs(c, &t.bases)
}

type worktree struct {
	path  string
	head  tip
	dirty int
}

func (w *worktree) Code(c *codec.Codec) {
	c.String(&w.path)
	w.head.Code(c)
	codec.Uint(c, &w.dirty)
}

func (s server) inventory(q census) (a holdings) {
	paths := []string{""}
	for _, known := range q.carried {
		paths = append(paths, known.path)
	}
	var found foundRepos
	if q.nested {
		found = findRepos(s.root)
	}
	seen := set{}
	for _, path := range append(paths, found.tops...) {
		at, ok := repoAt(s.root, path)
		// Another working tree is listed with its repository.
		if !ok || seen[at.CommonDir] || len(a) == maxRepos {
			continue
		}
		seen[at.CommonDir] = true
		a = append(a, newTask(s.ctx).openRepo(s.root, path).takeStock(path, q))
	}
	for _, dir := range found.gitDirs {
		if r := newTask(s.ctx).openGitDir(s.root, dir); !seen[r.CommonDir] && len(a) < maxRepos {
			h := r.takeStockOfCommits(r.elsewhere(q), q)
			r.dropSent(&h)
			h.gitDir, h.unreadable = dir, r.complaint()
			a = append(a, h)
		}
	}
	s.fail(s.ctx.Err())
	return a
}

// dropSent takes the commits that the host sent out of h's fresh ones. The host may keep a removed submodule in another place.
func (r *repo) dropSent(h *holding) {
	sent := r.sentByHost(r.listCommits(revRange(h.tips(), nil), "--max-count="+strconv.Itoa(maxFresh)))
	h.head.fresh = without(h.head.fresh, sent)
	for i, branch := range h.branches {
		h.branches[i].fresh = without(branch.fresh, sent)
	}
}

// elsewhere returns commits whose history is not only in this repository.
func (r *repo) elsewhere(q census) []string {
	return slices.Concat(targets(r.refsUnder(remotesPrefix)), r.shallow(), q.heads)
}

// takeStock lists the work in the repository at path, as far as git can read it.
func (r *repo) takeStock(path string, q census) holding {
	var written []string
	i := slices.IndexFunc(q.carried, func(k knownCommits) bool { return k.path == path })
	if i >= 0 && q.carried[i].since != "" {
		changes := r.attempt().staged(q.carried[i].since) // the commit may be gone, or the index in conflict
		written = pathsOf("", validFiles(filter(changes, change.writes)))
	}
	if q.writtenOnly {
		return holding{path: path, written: written}
	}
	var known []string
	switch {
	case i >= 0:
		known = q.carried[i].commits
	case q.snapshot && path == "":
		known = append(r.elsewhere(q), r.head().head)
	default:
		known = r.elsewhere(q)
	}
	h := r.takeStockOfCommits(known, q)
	h.path, h.written = path, written
	h.dirty = r.uncommitted()
	if len(h.dirty) > 0 {
		h.stagedOnly = r.stagedOnly(h.head.head)
	}
	h.unreadable = r.complaint()
	return h
}

// takeStockOfCommits is the part of takeStock that needs no working tree.
func (r *repo) takeStockOfCommits(known []string, q census) (h holding) {
	known = r.presentCommits(known...)
	h.head = r.trace(r.head(), known)
	for _, b := range filter(r.branches(), func(b ref) bool { return b.name != h.head.branch }) {
		h.branches = append(h.branches, r.trace(position{b.name, b.id}, known))
	}
	h.stashes = r.lines("", "stash", "list", "--no-show-signature", "--format=%gs")
	h.worktrees = r.otherWorktrees(known)
	if q.nested {
		h.unlisted = r.findUnlisted(slices.Concat(known, h.tips(), r.presentCommits(r.elsewhere(q)...)))
	}
	return h
}

// tips returns the commits of h's branches and HEADs.
func (h holding) tips() []string {
	commits := transform(h.branches, func(t tip) string { return t.head })
	for _, tree := range h.worktrees {
		commits = append(commits, tree.head.head)
	}
	return distinct(append(commits, h.head.head)...)
}

// complaint returns the text of r's failure, or "".
func (r *repo) complaint() string {
	if err := r.Err(); err != nil {
		return err.Error()
	}
	return ""
}

// trace follows the history of a position down to the known commits.
func (r *repo) trace(at position, known []string) tip {
	if at.head == "" {
		return tip{position: at}
	}
	nodes := r.listCommits(revRange([]string{at.head}, known), "--boundary", "--max-count="+strconv.Itoa(maxFresh))
	if len(nodes) == 0 {
		return tip{position: at, bases: []string{at.head}}
	}
	bases := boundaryOf(nodes)
	return tip{at, without(idsOf(nodes), bases), bases}
}

// stagedOnly returns the staged changes whose content is not that of their working file.
func (r *repo) stagedOnly(head string) []change {
	staged, _ := r.compareIndex(head) // the sides of a conflict are in commits
	if len(staged) == 0 {
		return nil
	}
	edited := r.modified()
	return filter(staged, func(ch change) bool { return ch.writes() && edited[ch.path] })
}

func (r *repo) otherWorktrees(known []string) []worktree {
	var trees []worktree
	for _, path := range r.listWorktrees("worktree ") {
		if at, found := repoAt(path, ""); found && at.Top != r.Top {
			other := r.with(pointAt(at)...)
			other.Repo = at
			trees = append(trees, worktree{path, r.trace(other.head(), known), len(other.uncommitted())})
		}
	}
	return trees
}
