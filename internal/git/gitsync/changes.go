package gitsync

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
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
	paths := make([]string, len(changes))
	for i, ch := range changes {
		paths[i] = under(dir, ch.path)
	}
	return paths
}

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
func (r *repo) diff(ctx context.Context, from, to string) ([]change, error) {
	if from == to {
		return nil, nil
	}
	records, err := r.records(ctx, "", slices.Concat([]string{"diff-tree", "-r"}, rawDiff, []string{r.orEmptyTree(from), r.orEmptyTree(to), "--"})...)
	if err != nil {
		return nil, err
	}
	var changes []change
	for pair := range slices.Chunk(records, 2) {
		changes = append(changes, parseChange(pair[0], pair[1]))
	}
	return changes, nil
}

// staged compares the index with a commit.
func (r *repo) staged(ctx context.Context, head string) ([]change, error) {
	compare := func(intents string) ([]string, error) {
		return r.records(ctx, "", slices.Concat([]string{"diff-index", "--cached", intents}, rawDiff, []string{r.orEmptyTree(head), "--"})...)
	}
	with, err := compare("--ita-visible-in-index")
	if err != nil {
		return nil, err
	}
	without, err := compare("--ita-invisible-in-index")
	if err != nil {
		return nil, err
	}
	content := map[string]entry{}
	for pair := range slices.Chunk(without, 2) {
		content[pair[1]] = parseChange(pair[0], pair[1]).to
	}
	var changes []change
	for pair := range slices.Chunk(with, 2) {
		if strings.HasSuffix(pair[0], "U") {
			return nil, fault.New(fault.Refused, codeBusy, quote.Name(filepath.Join(r.Top, pair[1]))+" has unresolved conflicts",
				"resolve them and stage the file, then run the same command again")
		}
		ch := parseChange(pair[0], pair[1])
		if ch.to != content[ch.path] {
			ch.to = entry{mode: modeIntent}
		}
		changes = append(changes, ch)
	}
	return changes, nil
}

func (r *repo) status(ctx context.Context, untracked string) ([]string, error) {
	return r.records(ctx, "", "status", "--porcelain", "-z", "--no-renames", "--untracked-files="+untracked, "--ignore-submodules=all")
}

// dirty returns the paths that `git status` names, untracked files among them.
func (r *repo) dirty(ctx context.Context) ([]string, error) {
	records, err := r.status(ctx, "all")
	if err != nil {
		return nil, err
	}
	for i, record := range records {
		records[i] = record[len("XY "):]
	}
	return filter(records, validPath), nil
}

// uncommitted returns the paths that are dirty, or have hidden edits.
func (r *repo) uncommitted(ctx context.Context) ([]string, error) {
	dirty, dirtyErr := r.dirty(ctx)
	hidden, hiddenErr := r.hiddenEdits(ctx)
	return distinct(append(dirty, hidden...)...), cmp.Or(dirtyErr, hiddenErr)
}

// hiddenEdits returns the edited files that assume-unchanged and skip-worktree hide from git.
func (r *repo) hiddenEdits(ctx context.Context) ([]string, error) {
	marked := filter(r.Index().Unwatched, func(path string) bool { return validPath(path) && exists(filepath.Join(r.Top, path)) })
	if len(marked) == 0 {
		return nil, nil
	}
	draft, _, discard, err := r.draftIndex()
	if err != nil {
		return nil, err
	}
	defer discard()
	if err := draft.watch(ctx, marked); err != nil {
		return nil, err
	}
	edited, err := draft.modified(ctx)
	return filter(marked, func(path string) bool { return edited[path] }), err
}

// watch has git look at the files at paths again.
func (r *repo) watch(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	// One run clears one mark.
	for _, option := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if err := r.run(ctx, each("", paths, "\x00"), "update-index", option, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// draftIndex returns r working on a private copy of its index, which is at path until discard.
func (r *repo) draftIndex() (draft *repo, path string, discard func(), err error) {
	if path, discard, err = scratch(r.GitDir); err != nil {
		return nil, "", nil, err
	}
	index := filepath.Join(r.GitDir, "index")
	if info, statErr := os.Stat(index); statErr == nil {
		if err = os.WriteFile(path, readFile(index), info.Mode().Perm()); err == nil {
			// Git compares this time with its entries' to tell which it may trust.
			err = os.Chtimes(path, info.ModTime(), info.ModTime())
		}
	}
	if err != nil {
		discard()
		return nil, "", nil, err
	}
	return r.with("GIT_INDEX_FILE=" + path), path, discard, nil
}

// addFiles stages the working files at paths, and the removal of those that are gone.
func (r *repo) addFiles(ctx context.Context, paths []string) error {
	paths = filter(paths, func(path string) bool {
		info, err := os.Lstat(filepath.Join(r.Top, path))
		return err != nil || !info.IsDir()
	})
	if len(paths) == 0 {
		return nil
	}
	return r.run(ctx, each("", paths, "\x00"), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
}

// indexTree writes the index as a tree, with the working files at paths added, and leaves the index as it is.
func (r *repo) indexTree(ctx context.Context, paths []string) (string, error) {
	draft, _, discard, err := r.draftIndex()
	if err != nil {
		return "", err
	}
	defer discard()
	named := setOf(paths)
	if err := draft.watch(ctx, filter(r.Index().Unwatched, func(path string) bool { return named[path] })); err != nil {
		return "", err
	}
	if err := draft.addFiles(ctx, paths); err != nil {
		return "", err
	}
	return draft.text(ctx, "", "write-tree", "--missing-ok")
}
