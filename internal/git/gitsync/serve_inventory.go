package gitsync

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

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
}

func (q *census) Code(c *codec.Codec) {
	codec.Values(c, &q.carried)
	c.Bool(&q.nested)
	c.Bool(&q.snapshot)
}

// knownCommits are commits that the host has of the repository at path.
type knownCommits struct {
	path    string
	commits []string
}

func (k *knownCommits) Code(c *codec.Codec) {
	codeOptional(c, &k.path, validPath)
	codeIDs(c, &k.commits)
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

func (s server) inventory(ctx context.Context, q census) (a holdings, err error) {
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
		h := holding{path: path}
		r, err := openRepo(ctx, s.root, path)
		if err == nil {
			err = r.takeStock(ctx, &h, q)
		}
		if err != nil {
			h.unreadable = err.Error()
		}
		a = append(a, h)
	}
	return a, ctx.Err()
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

// elsewhere returns commits whose history is not only in this repository, which is at path.
func (r *repo) elsewhere(ctx context.Context, path, head string, q census) ([]string, error) {
	if i := slices.IndexFunc(q.carried, func(k knownCommits) bool { return k.path == path }); i >= 0 {
		return r.present(ctx, "commit", q.carried[i].commits)
	}
	tracking, err := r.refsUnder(ctx, remotesPrefix)
	if err != nil {
		return nil, err
	}
	commits := slices.Concat(targets(tracking), r.shallow())
	if q.snapshot && path == "" {
		commits = append(commits, head)
	}
	return r.present(ctx, "commit", distinct(commits...))
}

func (r *repo) takeStock(ctx context.Context, h *holding, q census) error {
	now := readHead(ctx, r.Repo)
	known, err := r.elsewhere(ctx, h.path, now.head, q)
	if err != nil {
		return err
	}
	if h.head, err = r.trace(ctx, now, known); err != nil {
		return err
	}
	branches, err := r.branches(ctx)
	if err != nil {
		return err
	}
	for _, b := range filter(branches, func(b ref) bool { return b.name != now.branch }) {
		t, err := r.trace(ctx, position{b.name, b.id}, known)
		if err != nil {
			return err
		}
		h.branches = append(h.branches, t)
	}
	if h.stashes, err = r.lines(ctx, "", "stash", "list", "--no-show-signature", "--format=%gs"); err != nil {
		return err
	}
	if h.worktrees, err = r.otherWorktrees(ctx, known); err != nil {
		return err
	}
	if h.dirty, err = r.uncommitted(ctx); err != nil || len(h.dirty) == 0 {
		return err
	}
	if h.stagedOnly, err = r.stagedOnly(ctx, now.head); isBusy(err) {
		return nil // the sides of a conflict are in commits
	}
	return err
}

// trace follows the history of a position down to the known commits.
func (r *repo) trace(ctx context.Context, at position, known []string) (tip, error) {
	t := tip{position: at}
	if at.head == "" {
		return t, nil
	}
	nodes, err := r.listCommits(ctx, at.head+"\n"+each("^", known, "\n"), "--boundary", "--max-count="+strconv.Itoa(maxFresh))
	for _, n := range nodes {
		if n.boundary {
			t.bases = append(t.bases, n.id)
		} else {
			t.fresh = append(t.fresh, n.id)
		}
	}
	if len(nodes) == 0 {
		t.bases = []string{at.head}
	}
	return t, err
}

// stagedOnly returns the staged changes whose content is not that of their working file.
func (r *repo) stagedOnly(ctx context.Context, head string) ([]change, error) {
	staged, err := r.staged(ctx, head)
	if err != nil || len(staged) == 0 {
		return nil, err
	}
	edited, err := r.modified(ctx)
	return filter(staged, func(ch change) bool { return ch.to.id != "" && edited[ch.path] }), err
}

func (r *repo) otherWorktrees(ctx context.Context, known []string) ([]worktree, error) {
	lines, err := r.lines(ctx, "", "worktree", "list", "--porcelain")
	if err != nil {
		return nil, err
	}
	var trees []worktree
	for _, line := range lines {
		path, ok := strings.CutPrefix(line, "worktree ")
		at, found := repoAt(path, "")
		if !ok || !found || at.Top == r.Top {
			continue
		}
		other := r.with(pointAt(at)...)
		other.Repo = at
		t, traceErr := r.trace(ctx, readHead(ctx, at), known)
		dirty, dirtyErr := other.uncommitted(ctx)
		if err := cmp.Or(traceErr, dirtyErr); err != nil {
			return nil, err
		}
		trees = append(trees, worktree{path, t, len(dirty)})
	}
	return trees, nil
}
