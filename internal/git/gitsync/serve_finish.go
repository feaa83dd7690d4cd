package gitsync

import (
	"os/exec"
	"strings"
)

var lfsSettings = []setting{
	{"filter.lfs.clean", "git-lfs clean -- %f"},
	{"filter.lfs.smudge", "git-lfs smudge -- %f"},
	{"filter.lfs.process", "git-lfs filter-process"},
	{"filter.lfs.required", "true"},
}

func (s server) finish(q finishRequest) (a receipt) {
	r := s.open()
	defer handOver(r.Repo)
	others := q.otherRefs(r)
	a.before = readRepo(s.ctx, s.path, r.Repo)
	if q.lfs {
		_, missing := exec.LookPath("git-lfs")
		if a.lacksLFS = missing != nil; !a.lacksLFS {
			q.settings = append(q.settings, lfsSettings...)
		}
	}
	r.configure(q.settings)
	r.setRefs("refs/", q.refs)
	if q.originHead != "" {
		r.run("", "symbolic-ref", originHeadRef, q.originHead)
	}
	if q.move {
		a.outcome = r.meet(q)
		a.marked = r.markedBySow()
	}
	a.state = ReadState(s.ctx, s.root)
	a.raced, a.index = others != q.otherRefs(r), r.ownIndex
	return a
}

// otherRefs digests the refs that q does not set.
func (q *finishRequest) otherRefs(r *repo) [2]uint64 {
	own := set{originHeadRef: true, headsPrefix + q.goal.to.branch: q.move}
	for _, ref := range q.refs {
		own["refs/"+ref.name] = true
	}
	branches, others := sumRefs(r.ctx, r.Repo, own)
	return [2]uint64{branches, others}
}

// planArrival is planMove on the remote. If what is staged forbids the move, it keeps a copy, since the host advises to unstage.
func (r *repo) planArrival(g goal) (move, outcome) {
	m, o := r.planMove(g)
	if len(o.unsafe) > 0 {
		r.backUpIndex()
	}
	return m, o
}

func (r *repo) meet(q finishRequest) outcome {
	m, o := r.planArrival(q.goal)
	if len(o.unsafe) > 0 {
		return o
	}
	r.apply(m)
	written := byPath(m.edits)
	if unwatched := filter(q.unwatched, func(path string) bool { return written[path].writes() }); len(unwatched) > 0 {
		r.updateIndex(unwatched, "--skip-worktree")
		r.ownIndex = r.Index().Sum
	}
	r.refresh(m.edits)
	return o
}

// refresh has git record the stat data of a few new index entries, which costs a read of
// their files. Many are left to the first `git status` there, as is whatever fails here.
func (r *repo) refresh(edits []change) {
	const few = 500
	if paths := pathsOf("", filter(edits, change.writes)); len(paths) > 0 && len(paths) <= few {
		_, _ = r.try(strings.Join(paths, "\x00"), "add", "--refresh", "--pathspec-from-file=-", "--pathspec-file-nul")
	}
}

// configure applies settings, but keeps an identity that the remote already has.
func (r *repo) configure(settings []setting) {
	for _, s := range settings {
		if now, has := r.config[s.key]; !has || now != s.value && !strings.HasPrefix(s.key, "user.") {
			r.run("", "config", "--local", "--replace-all", "--", s.key, s.value)
		}
	}
}

const snapshotMessage = "Snapshot of the workspace"

func (s server) snapshot(q snapshot) State {
	r := s.create(q.creation)
	defer handOver(r.Repo)
	r.configure(q.settings)
	r.addFiles(q.paths)
	commit := r.asSow().commit(r.indexTree(nil), snapshotMessage+"\n", q.parent)
	r.run("", "update-ref", "-m", "sow", "HEAD", commit, "")
	return ReadState(s.ctx, s.root)
}
