package gitsync

import (
	"context"
	"errors"
	"os/exec"
	"strings"
)

var lfsSettings = []setting{
	{"filter.lfs.clean", "git-lfs clean -- %f"},
	{"filter.lfs.smudge", "git-lfs smudge -- %f"},
	{"filter.lfs.process", "git-lfs filter-process"},
	{"filter.lfs.required", "true"},
}

func (s server) finish(ctx context.Context, q finishRequest) (a receipt, err error) {
	r, err := openRepo(ctx, s.root, s.path)
	if err != nil {
		return a, err
	}
	others := q.otherRefs(ctx, r)
	a.before = readRepo(ctx, s.path, r.Repo)
	if q.lfs {
		_, missing := exec.LookPath("git-lfs")
		if a.lacksLFS = missing != nil; !a.lacksLFS {
			q.settings = append(q.settings, lfsSettings...)
		}
	}
	if err := errors.Join(r.configure(ctx, q.settings), r.setRefs(ctx, "refs/", q.refs)); err != nil {
		return a, err
	}
	if q.originHead != "" {
		if err := r.run(ctx, "", "symbolic-ref", originHeadRef, q.originHead); err != nil {
			return a, err
		}
	}
	if q.move {
		if a.outcome, err = r.meet(ctx, q); err != nil {
			return a, err
		}
	}
	a.state = ReadState(ctx, s.root)
	a.raced, a.index = others != q.otherRefs(ctx, r), r.ownIndex
	return a, nil
}

// otherRefs digests the refs that q does not set.
func (q *finishRequest) otherRefs(ctx context.Context, r *repo) [2]uint64 {
	own := set{originHeadRef: true, headsPrefix + q.goal.to.branch: q.move}
	for _, ref := range q.refs {
		own["refs/"+ref.name] = true
	}
	branches, others := sumRefs(ctx, r.Repo, own)
	return [2]uint64{branches, others}
}

func (r *repo) meet(ctx context.Context, q finishRequest) (outcome, error) {
	m, o, err := r.planMove(ctx, q.goal)
	if err == nil && len(o.unsafe) > 0 {
		// The host advises to unstage.
		_, err = r.backUpIndex(ctx)
	}
	if err != nil || len(o.unsafe) > 0 {
		return o, err
	}
	if err := r.apply(ctx, m); err != nil || len(m.edits) == 0 {
		return o, err
	}
	written := byPath(m.edits)
	if unwatched := filter(q.unwatched, func(path string) bool { return written[path].to.id != "" }); len(unwatched) > 0 {
		if err := r.run(ctx, each("", unwatched, "\x00"), "update-index", "--skip-worktree", "-z", "--stdin"); err != nil {
			return o, err
		}
		r.ownIndex = r.Index().Sum
	}
	r.refresh(ctx, pathsOf("", filter(m.edits, func(ch change) bool { return ch.to.id != "" })))
	return o, nil
}

// refresh has git record the stat data of a few new index entries, which costs a read of
// their files. Many are left to the first `git status` there, as is whatever fails here.
func (r *repo) refresh(ctx context.Context, paths []string) {
	const few = 500
	if len(paths) > 0 && len(paths) <= few {
		_ = r.run(ctx, strings.Join(paths, "\x00"), "add", "--refresh", "--pathspec-from-file=-", "--pathspec-file-nul")
	}
}

// configure applies settings, but keeps an identity that the remote already has.
func (r *repo) configure(ctx context.Context, settings []setting) error {
	for _, s := range settings {
		if now, has := r.config[s.key]; has && (now == s.value || strings.HasPrefix(s.key, "user.")) {
			continue
		}
		if err := r.run(ctx, "", "config", "--local", "--replace-all", "--", s.key, s.value); err != nil {
			return err
		}
	}
	return nil
}

const snapshotMessage = "Snapshot of the workspace"

func (s server) snapshot(ctx context.Context, q snapshot) (State, error) {
	r, err := s.create(ctx, q.creation)
	if err != nil {
		return State{}, err
	}
	if err := errors.Join(r.configure(ctx, q.settings), r.addFiles(ctx, q.paths)); err != nil {
		return State{}, err
	}
	tree, err := r.indexTree(ctx, nil)
	if err != nil {
		return State{}, err
	}
	commit, err := r.commit(ctx, tree, q.parent, snapshotMessage)
	if err == nil {
		err = r.run(ctx, "", "update-ref", "-m", "sow", "HEAD", commit, "")
	}
	return ReadState(ctx, s.root), err
}

func (r *repo) commit(ctx context.Context, tree, parent, message string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return r.asSow().text(ctx, message+"\n", args...)
}
