package gitsync

import (
	"context"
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
func (r *repo) planMove(ctx context.Context, g goal) (move, outcome, error) {
	m, o := move{from: g.from, to: g.to, displaced: g.from.head}, outcome{}
	if g.to.branch != g.from.branch && g.to.branch != "" {
		branches, err := r.refsUnder(ctx, headsPrefix)
		if err != nil {
			return m, o, err
		}
		m.displaced = lookup(branches, g.to.branch)
	}
	commits, err := r.diff(ctx, g.from.head, g.to.head)
	if err != nil {
		return m, o, err
	}
	own, err := r.staged(ctx, g.from.head)
	if err != nil {
		return m, o, err
	}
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
	return m, o, nil
}

// apply makes the move. The index goes first: if the run ends there, the next
// plan finds staged just what the commits hold, and goes on.
func (r *repo) apply(ctx context.Context, m move) error {
	if readHead(ctx, r.Repo) != m.from {
		return errMoved("HEAD moved in " + r.Top + " while sow was running")
	}
	err := r.editIndex(ctx, m.edits)
	r.ownIndex = r.Index().Sum
	if err != nil || m.from == m.to {
		return err
	}
	leaving := []string{m.displaced}
	if m.from.branch == "" {
		leaving = append(leaving, m.from.head)
	}
	for _, tip := range distinct(leaving...) {
		kept, err := r.contains(ctx, m.to.head, tip)
		if err == nil && !kept {
			err = r.run(ctx, "", "update-ref", backupPrefix+tip, tip)
		}
		if err != nil {
			return err
		}
	}
	if m.to.branch != "" {
		if err := r.moveBranch(ctx, m.to.branch, m.displaced, m.to.head); err != nil {
			return err
		}
	}
	return r.moveHead(ctx, m.from, m.to)
}

// moveBranch fails unless the branch is at from. An empty id means that it does not exist.
func (r *repo) moveBranch(ctx context.Context, branch, from, to string) error {
	switch to {
	case from:
		return nil
	case "":
		return r.run(ctx, "", "update-ref", "-d", headsPrefix+branch, from)
	}
	return r.run(ctx, "", "update-ref", "-m", "sow", headsPrefix+branch, to, from)
}

func (r *repo) moveHead(ctx context.Context, from, to position) error {
	switch to.branch {
	case "":
		return r.run(ctx, "", "update-ref", "--no-deref", "-m", "sow", "HEAD", to.head)
	case from.branch:
		return nil
	}
	return r.run(ctx, "", "symbolic-ref", "-m", "sow", "HEAD", headsPrefix+to.branch)
}

// editIndex makes, in one step, each edit whose path still holds its old entry.
func (r *repo) editIndex(ctx context.Context, edits []change) error {
	if len(edits) == 0 {
		return nil
	}
	before := r.Index().Sum
	entries, err := r.staged(ctx, "")
	current := byPath(entries)
	edits = filter(edits, func(edit change) bool { return current[edit.path].to == edit.from })
	if err != nil || len(edits) == 0 {
		return err
	}
	return r.forceIndex(ctx, before, edits, nil)
}

// forceIndex is setEntries on the real index, in one step. It fails unless that still has the sum before.
func (r *repo) forceIndex(ctx context.Context, before uint64, edits []change, stages []stage) error {
	draft, path, discard, err := r.draftIndex()
	if err != nil {
		return err
	}
	defer discard()
	if err := draft.setEntries(ctx, edits, stages); err != nil {
		return err
	}
	intended := filter(edits, func(edit change) bool { return edit.to.mode == modeIntent })
	if err := draft.intend(ctx, pathsOf("", intended)); err != nil {
		return err
	}
	return publish(path, filepath.Join(r.GitDir, "index"), func() bool { return r.Index().Sum == before })
}

// setEntries gives each path of edits its new entry, whatever the index holds there, and then adds stages.
func (r *repo) setEntries(ctx context.Context, edits []change, stages []stage) error {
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
	return r.run(ctx, each("", append(removed, added...), "\x00"), "update-index", "--replace", "-z", "--index-info")
}

// intend marks paths as `git add -N` does. It shows git empty stand-ins, since
// the real path may be gone, or be a directory that holds ignored files.
func (r *repo) intend(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	dir, discard, err := scratch(r.GitDir)
	if err != nil {
		return err
	}
	defer discard()
	for _, path := range paths {
		path = filepath.Join(dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666)); err != nil {
			return err
		}
	}
	standIns := r.with("GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+dir)
	standIns.Top, standIns.flags = dir, append(slices.Clip(r.flags), "-c", "core.sparseCheckout=false")
	return standIns.run(ctx, strings.Join(paths, "\x00"), "add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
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
