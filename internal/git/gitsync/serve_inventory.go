package gitsync

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/sow/sow/internal/base/codec"
)

// maxFresh bounds the commits that an inventory lists for one tip.
const maxFresh = 10000

// census asks what work the remote's repositories hold.
type census struct {
	carried []knownCommits
	// nested asks for a search for other repositories.
	nested bool
	// snapshot means that the commits of HEAD come home as file edits, and are no work of their own.
	snapshot bool
	// writtenOnly asks for nothing but each holding's written files.
	writtenOnly bool
}

func (q *census) Code(c *codec.Codec) {
	codec.Values(c, &q.carried)
	c.Bool(&q.nested)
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
	path       string
	head       tip
	branches   []tip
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
	h.head.Code(c)
	codec.Values(c, &h.branches)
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
	if q.nested {
		paths = append(paths, findRepos(s.root)...)
	}
	seen := set{}
	for _, path := range paths {
		at, ok := repoAt(s.root, path)
		// Another working tree is listed with its repository.
		if !ok || seen[at.CommonDir] || len(a) == maxRepos {
			continue
		}
		seen[at.CommonDir] = true
		a = append(a, newTask(s.ctx).openRepo(s.root, path).takeStock(path, q))
	}
	s.fail(s.ctx.Err())
	return a
}

// findRepos returns the directories below root that have a .git.
func findRepos(root string) []string {
	var paths []string
	_ = fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != ".git" {
			return nil //nolint:nilerr // what cannot be listed cannot be read either
		}
		if dir := filepath.Dir(path); validPath(dir) {
			paths = append(paths, dir)
		}
		if d.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

// elsewhere returns commits whose history is not only in a repository that the link does not carry.
func (r *repo) elsewhere(path, head string, q census) []string {
	commits := slices.Concat(targets(r.refsUnder(remotesPrefix)), r.shallow())
	if q.snapshot && path == "" {
		commits = append(commits, head)
	}
	return commits
}

// takeStock lists the work in the repository at path, as far as git can read it.
func (r *repo) takeStock(path string, q census) holding {
	h, now := holding{path: path}, r.head()
	i := slices.IndexFunc(q.carried, func(k knownCommits) bool { return k.path == path })
	if i >= 0 && q.carried[i].since != "" {
		changes := r.attempt().staged(q.carried[i].since) // the commit may be gone, or the index in conflict
		h.written = pathsOf("", validFiles(filter(changes, change.writes)))
	}
	if q.writtenOnly {
		return h
	}
	var known []string
	if i >= 0 {
		known = r.presentCommits(q.carried[i].commits...)
	} else {
		known = r.presentCommits(r.elsewhere(path, now.head, q)...)
	}
	h.head = r.trace(now, known)
	for _, b := range filter(r.branches(), func(b ref) bool { return b.name != now.branch }) {
		h.branches = append(h.branches, r.trace(position{b.name, b.id}, known))
	}
	h.stashes = r.lines("", "stash", "list", "--no-show-signature", "--format=%gs")
	h.worktrees = r.otherWorktrees(known)
	h.dirty = r.uncommitted()
	if len(h.dirty) > 0 {
		h.stagedOnly = r.stagedOnly(now.head)
	}
	if r.failed() {
		h.unreadable = r.Err().Error()
	}
	return h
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
