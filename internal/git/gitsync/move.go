package gitsync

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/rootfs"
)

// position is where HEAD is. See RepoState.
type position struct{ branch, head string }

func (p *position) Code(c *codec.Codec) {
	codeOptional(c, &p.branch, validName)
	codeOptional(c, &p.head, validID)
}

func (r RepoState) position() position { return position{r.Branch, r.Head} }

// goal is what the sender wants of the receiver's HEAD and index.
type goal struct {
	from, to position
	// staged is the sender's index against to.head, and shared what both sides last had staged.
	staged, shared []change
	// skipped holds the staged paths whose files did not arrive.
	skipped []string
}

func (g *goal) Code(c *codec.Codec) {
	g.from.Code(c)
	g.to.Code(c)
	codec.Values(c, &g.staged)
	codec.Values(c, &g.shared)
	codePaths(c, &g.skipped)
}

// outcome says where the receiver's index departs from a goal.
type outcome struct {
	// kept holds the paths that keep the receiver's entry.
	kept []string
	// unsafe holds the paths that the receiver staged and the commits change. They forbid the move.
	unsafe []string
}

func (o *outcome) Code(c *codec.Codec) {
	codePaths(c, &o.kept)
	codePaths(c, &o.unsafe)
}

// sharedAfter returns what both sides have staged once g has had the given outcome.
func (g goal) sharedAfter(o outcome) []change {
	kept := setOf(o.kept)
	return append(
		filter(g.staged, func(ch change) bool { return !kept[ch.path] }),
		filter(g.shared, func(ch change) bool { return kept[ch.path] })...)
}

// move is a step of HEAD and the index that can be repeated, and reversed.
type move struct {
	from, to position
	// displaced is the tip that to.branch had before.
	displaced string
	edits     []change
}

func (m *move) Code(c *codec.Codec) {
	m.from.Code(c)
	m.to.Code(c)
	codeOptional(c, &m.displaced, validID)
	codec.Values(c, &m.edits)
}

// planMove merges the two indexes, three-way, and changes nothing.
func (r *repo) planMove(g goal) (move, outcome) {
	m, o := move{from: g.from, to: g.to, displaced: g.from.head}, outcome{}
	if g.to.branch != g.from.branch && g.to.branch != "" {
		m.displaced = r.tipOf(g.to.branch)
	}
	commits, own := r.diff(g.from.head, g.to.head), r.staged(g.from.head)
	committed, ours, theirs, shared, skipped := byPath(commits), byPath(own), byPath(g.staged), byPath(g.shared), setOf(g.skipped)
	for _, path := range distinct(pathsOf("", slices.Concat(commits, own, g.staged))...) {
		commit, inCommits := committed[path]
		our, weStaged := ours[path]
		their, theyStaged := theirs[path]
		base, wasShared := shared[path]
		edit := change{path, their.from, our.from}
		if inCommits {
			edit = commit
		}
		if weStaged {
			edit.from = our.to
		}
		if theyStaged && !skipped[path] {
			edit.to = their.to
		}
		weChanged := weStaged != wasShared || our.to != base.to
		switch {
		case !inCommits && (skipped[path] || weChanged && edit.from != edit.to):
			o.kept = append(o.kept, path)
		case edit.from == edit.to:
		case weChanged && weStaged && our.to.mode != modeIntent && our.to != commit.to:
			o.unsafe = append(o.unsafe, path)
		default:
			m.edits = append(m.edits, edit)
		}
	}
	return m, o
}

// apply makes the move. The index goes first: if the run ends there, the next
// plan finds staged just what the commits hold, and goes on.
func (r *repo) apply(m move) {
	r.needHeadAt(m.from)
	r.editIndex(m.edits)
	r.ownIndex = r.Index().Sum
	if m.from == m.to {
		return
	}
	leaving := []string{m.displaced}
	if m.from.branch == "" {
		leaving = append(leaving, m.from.head)
	}
	for _, tip := range distinct(leaving...) {
		if !r.contains(m.to.head, tip) {
			r.backUp(tip)
		}
	}
	r.moveBranch(m.to.branch, m.displaced, m.to.head)
	r.moveHead(m.from, m.to)
}

func (r *repo) head() position { return readHead(r.ctx, r.Repo) }

func (r *repo) needHeadAt(at position) {
	if r.head() != at {
		r.fail(errMoved("HEAD moved in " + r.Top + " while sow was running"))
	}
}

// tipOf returns the commit of a branch, or "" if there is none.
func (r *repo) tipOf(branch string) string { return lookup(r.refsUnder(headsPrefix), branch) }

// moveBranch fails unless the branch is at from. An empty id means that it does not exist. With no branch, it does nothing.
func (r *repo) moveBranch(branch, from, to string) {
	switch {
	case branch == "" || from == to:
	case to == "":
		r.run("", "update-ref", "-d", headsPrefix+branch, from)
	default:
		r.run("", "update-ref", "-m", "sow", headsPrefix+branch, to, from)
	}
}

func (r *repo) moveHead(from, to position) {
	if to.branch == "" {
		r.run("", "update-ref", "--no-deref", "-m", "sow", "HEAD", to.head)
	} else if to.branch != from.branch {
		r.run("", "symbolic-ref", "-m", "sow", "HEAD", headsPrefix+to.branch)
	}
}

// editIndex makes, in one step, each edit whose path still holds its old entry.
func (r *repo) editIndex(edits []change) {
	if len(edits) == 0 {
		return
	}
	before := r.Index().Sum
	current := byPath(r.staged(""))
	if due := filter(edits, func(edit change) bool { return current[edit.path].to == edit.from }); len(due) > 0 {
		r.forceIndex(before, due, nil)
	}
}

// forceIndex is setEntries on the real index, in one step. It fails unless that still has the sum before.
func (r *repo) forceIndex(before uint64, edits []change, stages []stage) {
	draft, path, discard := r.draftIndex()
	defer discard()
	draft.setEntries(edits, stages)
	draft.intend(intents(edits))
	// A new entry has no marks, so git would take a file that is not checked out for deleted.
	written := byPath(edits)
	absent := func(path string) bool { return written[path].writes() && !exists(filepath.Join(r.Top, path)) }
	draft.updateIndex(filter(r.Index().Skipped, absent), "--skip-worktree")
	r.do(func() error {
		return publish(path, filepath.Join(r.GitDir, "index"), func() bool { return r.Index().Sum == before })
	})
}

// intents returns the paths that changes add without content.
func intents(changes []change) []string {
	return pathsOf("", filter(changes, func(ch change) bool { return ch.to.mode == modeIntent }))
}

// setEntries gives each path of edits its new entry, whatever the index holds there, and then adds stages.
func (r *repo) setEntries(edits []change, stages []stage) {
	var removed, added []string
	for _, edit := range edits {
		if edit.to.id == "" {
			removed = append(removed, "0 "+r.orEmptyTree("")+"\t"+edit.path)
		} else {
			added = append(added, edit.to.mode+" "+edit.to.id+"\t"+edit.path)
		}
	}
	for _, s := range stages {
		added = append(added, fmt.Sprintf("%s %s %d\t%s", s.mode, s.id, s.number, s.path))
	}
	r.run(each("", append(removed, added...), "\x00"), "update-index", "--replace", "-z", "--index-info")
}

// intend marks paths as `git add -N` does. It shows git empty stand-ins, since
// the real path may be gone, or be a directory that holds ignored files.
func (r *repo) intend(paths []string) {
	if len(paths) == 0 {
		return
	}
	dir, discard := r.scratch(r.GitDir)
	defer discard()
	for _, path := range paths {
		path = filepath.Join(dir, path)
		r.do(func() error {
			return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666))
		})
	}
	standIns := r.with("GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+dir)
	standIns.Top, standIns.flags = dir, append(slices.Clip(r.flags), "-c", "core.sparseCheckout=false")
	standIns.run(strings.Join(paths, "\x00"), "add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
}

// publish renames draft to path under git's lock for it, provided that path is unchanged.
func publish(draft, path string, unchanged func() bool) error {
	file, err := os.Open(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(rootfs.Sync(file), file.Close()); err != nil {
		return err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if err != nil {
		return fault.Transient("git_locked", "git's lock is taken",
			"run the same command again; if no git is running there, remove that file first").Because(err)
	}
	if unchanged() {
		err = os.Rename(draft, path)
	} else {
		err = errMoved(path + " changed while sow was running")
	}
	return errors.Join(err, lock.Close(), os.Remove(lock.Name()))
}
