package gitsync

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/quote"
)

const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeGitlink    = "160000"
	// modeIntent marks a path added with `git add -N`, which has no object.
	modeIntent = "intent"
)

// entry is what a tree or an index holds at a path. The zero entry is absence.
type entry struct{ mode, id string }

func (e *entry) Code(c *codec.Codec) {
	codeOptional(c, &e.mode, func(mode string) bool {
		return slices.Contains([]string{modeFile, modeExecutable, modeSymlink, modeGitlink, modeIntent}, mode)
	})
	codeOptional(c, &e.id, validID)
}

type change struct {
	path     string
	from, to entry
}

func (ch *change) Code(c *codec.Codec) {
	required(c, validPath)(&ch.path)
	ch.from.Code(c)
	ch.to.Code(c)
}

func (ch change) ofSubmodule() bool { return ch.from.mode == modeGitlink || ch.to.mode == modeGitlink }

func byPath(changes []change) map[string]change {
	m := make(map[string]change, len(changes))
	for _, ch := range changes {
		m[ch.path] = ch
	}
	return m
}

func pathsOf(dir string, changes []change) []string {
	return transform(changes, func(ch change) string { return under(dir, ch.path) })
}

// isFile reports a change to a file or a symlink.
func (ch change) isFile() bool { return !ch.ofSubmodule() }

// writes reports that the path has an object after the change.
func (ch change) writes() bool { return ch.to.id != "" }

// parseChange reads the header of one change in git's raw diff format.
func parseChange(header, path string) change {
	side := func(mode, id string) entry {
		if !validID(id) {
			return entry{}
		}
		return entry{mode, id}
	}
	f := strings.Fields(header[1:])
	return change{path, side(f[0], f[2]), side(f[1], f[3])}
}

var rawDiff = []string{"--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}

// diff compares two commits or trees.
func (r *repo) diff(from, to string) []change {
	if from == to {
		return nil
	}
	var changes []change
	args := slices.Concat([]string{"diff-tree", "-r"}, rawDiff, []string{r.orEmptyTree(from), r.orEmptyTree(to), "--"})
	for record := range slices.Chunk(r.records("", args...), 2) {
		changes = append(changes, parseChange(record[0], record[1]))
	}
	return changes
}

// staged compares the index with a commit. It refuses an index with conflicts.
func (r *repo) staged(head string) []change {
	changes, unmerged := r.compareIndex(head)
	if unmerged != "" {
		r.refuse(codeBusy, quote.Name(filepath.Join(r.Top, unmerged))+" has unresolved conflicts",
			"resolve them and stage the file, then run the same command again")
	}
	return changes
}

// compareIndex returns the changes from a commit to the index, or else a path that has conflicts.
func (r *repo) compareIndex(head string) (changes []change, unmerged string) {
	compare := func(intents string) iter.Seq[[]string] {
		args := slices.Concat([]string{"diff-index", "--cached", intents}, rawDiff, []string{r.orEmptyTree(head), "--"})
		return slices.Chunk(r.records("", args...), 2)
	}
	for record := range compare("--ita-visible-in-index") {
		if strings.HasSuffix(record[0], "U") {
			return nil, record[1]
		}
		changes = append(changes, parseChange(record[0], record[1]))
	}
	if len(changes) == 0 {
		return nil, ""
	}
	content := map[string]entry{}
	for record := range compare("--ita-invisible-in-index") {
		content[record[1]] = parseChange(record[0], record[1]).to
	}
	for i, ch := range changes {
		if ch.to != content[ch.path] {
			changes[i].to = entry{mode: modeIntent}
		}
	}
	return changes, ""
}

func (r *repo) status(untracked string) []string {
	return r.records("", "status", "--porcelain", "-z", "--no-renames", "--untracked-files="+untracked, "--ignore-submodules=all")
}

// dirty returns the paths that `git status` names, untracked files among them.
func (r *repo) dirty() []string {
	return filter(transform(r.status("all"), func(record string) string { return record[len("XY "):] }), validPath)
}

// modified returns the tracked files that differ from the index.
func (r *repo) modified() set {
	paths := set{}
	for _, record := range r.status("no") {
		paths[record[len("XY "):]] = record[1] != ' '
	}
	return paths
}

// uncommitted returns the paths that are dirty, or have hidden edits.
func (r *repo) uncommitted() []string { return distinct(append(r.dirty(), r.hiddenEdits()...)...) }

// hiddenEdits returns the edited files that assume-unchanged and skip-worktree hide from git.
func (r *repo) hiddenEdits() []string {
	marked := filter(r.Index().Unwatched, func(path string) bool { return validPath(path) && exists(filepath.Join(r.Top, path)) })
	if len(marked) == 0 {
		return nil
	}
	draft, _, discard := r.draftIndex()
	defer discard()
	draft.watch(marked)
	return filter(marked, draft.modified().has)
}

// watch has git look at the files at paths again.
func (r *repo) watch(paths []string) {
	// One run clears one mark.
	r.updateIndex(paths, "--no-assume-unchanged")
	r.updateIndex(paths, "--no-skip-worktree")
}

// updateIndex runs git update-index on paths, if there are any.
func (r *repo) updateIndex(paths []string, options ...string) {
	if len(paths) > 0 {
		r.run(each("", paths, "\x00"), slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})...)
	}
}

// draftIndex returns r working on a private copy of its index, which is at path until discard.
func (r *repo) draftIndex() (draft *repo, path string, discard func()) {
	path, discard = r.scratch(r.GitDir)
	index := filepath.Join(r.GitDir, "index")
	if info, err := os.Stat(index); err == nil {
		r.do(func() error { return os.WriteFile(path, readFile(index), info.Mode().Perm()) })
		// Git compares this time with its entries' to tell which it may trust.
		r.do(func() error { return os.Chtimes(path, info.ModTime(), info.ModTime()) })
	}
	return r.with("GIT_INDEX_FILE=" + path), path, discard
}

// addFiles stages the working files at paths, and the removal of those that are gone.
func (r *repo) addFiles(paths []string) {
	files := filter(paths, func(path string) bool {
		info, err := os.Lstat(filepath.Join(r.Top, path))
		return err != nil || !info.IsDir()
	})
	r.updateIndex(files, "--add", "--remove", "--replace")
}

// indexTree writes the index as a tree, with the working files at paths added, and leaves the index as it is.
func (r *repo) indexTree(paths []string) string {
	draft, _, discard := r.draftIndex()
	defer discard()
	draft.watch(filter(r.Index().Unwatched, setOf(paths).has))
	draft.addFiles(paths)
	return draft.text("", "write-tree", "--missing-ok")
}

// treeWith returns the tree of the commit head with changes made, or head if there are none.
func (r *repo) treeWith(head string, changes []change) string {
	if len(changes) == 0 && head != "" {
		return head
	}
	path, discard := r.scratch(r.GitDir)
	defer discard()
	draft := r.with("GIT_INDEX_FILE=" + path)
	draft.run("", "read-tree", r.orEmptyTree(head))
	draft.setEntries(changes, nil)
	return draft.text("", "write-tree", "--missing-ok")
}
