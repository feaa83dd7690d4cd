package gitsync

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/git/gitcmd"
)

// maxRepos bounds the repositories of one workspace.
const maxRepos = 4096

// State is where git stands in one workspace. Decoding validates it.
type State struct {
	// HasGit reports whether git is installed.
	HasGit bool
	// Enclosed reports that the workspace is a subdirectory of its repository.
	Enclosed bool
	// Floating reports that HEAD is detached by a colocated jujutsu, which is always so, and leaves no branch by that.
	Floating bool
	// Repos holds the workspace's repository, if any, then its checked-out submodules, parents first.
	Repos []RepoState
}

// RepoState is where one repository stands.
type RepoState struct {
	// Path is empty, except for a submodule.
	Path string
	// Branch is empty if HEAD is detached, and Head if the branch is unborn.
	Branch, Head string
	Busy         Operation
	// Branches changes with any branch, Refs with any tag or remote-tracking ref, and Index with what is staged.
	Branches, Refs, Index uint64
}

// Operation is a git command that has stopped part way.
type Operation uint8

// operations is indexed by Operation. A marker exists in the git directory while its command is unfinished.
var operations = [...]struct{ marker, command string }{
	{},
	{"rebase-merge", "rebase"},
	{"rebase-apply/applying", "am"},
	{"rebase-apply", "rebase"},
	{"MERGE_HEAD", "merge"},
	cherryPicking: {"CHERRY_PICK_HEAD", "cherry-pick"},
	reverting:     {"REVERT_HEAD", "revert"},
	unmerged:      {},
}

const (
	cherryPicking Operation = 5
	reverting     Operation = 6
	// unmerged stands for conflicts in the index that no command owns, as `git stash pop` leaves them.
	unmerged Operation = 7
)

// String returns the name of the git command, or "" for none.
func (o Operation) String() string { return operations[o].command }

// Code implements codec.Value.
func (s *State) Code(c *codec.Codec) {
	s.codeSummed(c)
	c.Bool(&s.Floating)
}

// codeSummed codes the fields that stored sums cover.
func (s *State) codeSummed(c *codec.Codec) {
	c.Bool(&s.HasGit)
	c.Bool(&s.Enclosed)
	codec.Values(c, &s.Repos)
	c.Require(len(s.Repos) == 0 || len(s.Repos) <= maxRepos && s.Repos[0].Path == "")
}

// Code implements codec.Value.
func (r *RepoState) Code(c *codec.Codec) {
	codeOptional(c, &r.Path, validPath)
	codeOptional(c, &r.Branch, validName)
	codeOptional(c, &r.Head, validID)
	codec.Uint(c, &r.Busy)
	c.Require(int(r.Busy) < len(operations))
	codec.Uint(c, &r.Branches)
	codec.Uint(c, &r.Refs)
	codec.Uint(c, &r.Index)
}

// own returns the repository that starts at path. One that encloses the workspace is not its own.
func (s State) own(path string) (RepoState, bool) {
	i := slices.IndexFunc(s.Repos, func(r RepoState) bool { return r.Path == path })
	if i < 0 || s.Enclosed {
		return RepoState{}, false
	}
	return s.Repos[i], true
}

// ReadState reads the State of the workspace at root from the files in .git. It runs git only
// for refs kept in a reftable. What cannot be read counts as absent.
func ReadState(ctx context.Context, root string) State {
	state := State{HasGit: gitcmd.Available()}
	top, ok := gitcmd.Find(root)
	if !ok {
		return state
	}
	root, err := realPath(root)
	state.Enclosed = err != nil || root != top.Top
	var visit func(path string, at gitcmd.Repo)
	visit = func(path string, at gitcmd.Repo) {
		state.Repos = append(state.Repos, readRepo(ctx, path, at))
		if state.Enclosed {
			return
		}
		paths, _ := readGitmodules(at.Top)
		for _, sub := range paths {
			if inner, ok := repoAt(at.Top, sub); ok && len(state.Repos) < maxRepos && validPath(under(path, sub)) {
				visit(under(path, sub), inner)
			}
		}
	}
	visit("", top)
	state.Floating = state.Repos[0].Branch == "" && exists(filepath.Join(top.Top, ".jj"))
	return state
}

func readRepo(ctx context.Context, path string, at gitcmd.Repo) RepoState {
	now := readHead(ctx, at)
	state := RepoState{Path: path, Branch: now.branch, Head: now.head}
	state.Branches, state.Refs = sumRefs(ctx, at, nil)
	for op := unmerged - 1; op > 0; op-- {
		if exists(filepath.Join(at.GitDir, operations[op].marker)) {
			state.Busy = op
		}
	}
	if state.Busy == 0 && usesReftable(at) {
		state.Busy = listedOperation(ctx, at)
	}
	index := at.Index()
	state.Index = index.Sum
	if index.Unmerged && state.Busy == 0 {
		state.Busy = unmerged
	}
	return state
}

// readHead returns the branch that is checked out and its commit.
func readHead(ctx context.Context, at gitcmd.Repo) position {
	branch, head := "", readLine(filepath.Join(at.GitDir, "HEAD"))
	if name, ok := strings.CutPrefix(head, "ref: "); ok {
		branch = strings.TrimPrefix(name, headsPrefix)
		if validName(name) {
			head = readRef(at, name)
		}
	}
	// A reftable leaves an invalid name in HEAD, and a branch may itself be symbolic.
	if strings.HasPrefix(head, "ref: ") {
		ask := func(args ...string) string {
			return strings.Join(askRefs(ctx, at, "", args...), "") // each fails in one valid state: detached, unborn
		}
		branch = strings.TrimPrefix(ask("symbolic-ref", "-q", "HEAD"), headsPrefix)
		head = ask("rev-parse", "-q", "--verify", "HEAD")
	}
	if !validName(branch) {
		branch = ""
	}
	if !validID(head) {
		head = ""
	}
	return position{branch, head}
}

func readRef(at gitcmd.Repo, name string) string {
	if loose := readLine(filepath.Join(at.CommonDir, name)); loose != "" {
		return loose
	}
	before, _, ok := strings.Cut(string(readFile(filepath.Join(at.CommonDir, "packed-refs"))), " "+name+"\n")
	if !ok {
		return ""
	}
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// sumRefs digests the branches, and the tags and remote-tracking refs but for
// sow's own and those that skip names. Packing them changes neither sum.
func sumRefs(ctx context.Context, at gitcmd.Repo, skip set) (branches, others uint64) {
	add := func(name, target string) {
		switch sum := (ref{name, target}).digest(); {
		case skip[name]:
		case strings.HasPrefix(name, headsPrefix):
			branches += sum
		case strings.HasPrefix(name, tagsPrefix), strings.HasPrefix(name, remotesPrefix) && !strings.HasPrefix(name, sidePrefix):
			others += sum
		}
	}
	if usesReftable(at) {
		listedRefs(ctx, at, add)
		return branches, others
	}
	// Stored sums start from this.
	others = xxhash.Sum64(nil)
	loose := set{}
	for _, prefix := range []string{headsPrefix, tagsPrefix, remotesPrefix} {
		_ = filepath.WalkDir(filepath.Join(at.CommonDir, prefix), func(path string, d fs.DirEntry, err error) error {
			name := strings.TrimPrefix(path, at.CommonDir+"/")
			if name+"/" == sidePrefix {
				return fs.SkipDir
			}
			if err == nil && !d.IsDir() {
				loose[name] = true
				add(name, readLine(path))
			}
			return nil
		})
	}
	for line := range strings.SplitSeq(string(readFile(filepath.Join(at.CommonDir, "packed-refs"))), "\n") {
		if target, name, _ := strings.Cut(line, " "); !loose[name] {
			add(name, target)
		}
	}
	return branches, others
}

// readGitmodules returns the paths that .gitmodules lists, and the name of each. They are only candidates.
func readGitmodules(top string) (paths []string, names map[string]string) {
	names, name := map[string]string{}, ""
	for line := range strings.Lines(string(readFile(filepath.Join(top, ".gitmodules")))) {
		if section, ok := strings.CutPrefix(strings.TrimSpace(line), `[submodule "`); ok {
			name = strings.TrimSuffix(section, `"]`)
		}
		key, value, _ := strings.Cut(line, "=")
		if value = strings.Trim(strings.TrimSpace(value), `"`); strings.EqualFold(strings.TrimSpace(key), "path") && validPath(value) {
			paths, names[value] = append(paths, value), name
		}
	}
	return distinct(paths...), names
}

// repoAt returns the repository that starts at path below root, unless a symlink leads there.
func repoAt(root, path string) (gitcmd.Repo, bool) {
	root, err := realPath(root)
	if err != nil {
		return gitcmd.Repo{}, false
	}
	top := filepath.Join(root, path)
	if resolved, err := realPath(top); err != nil || resolved != top {
		return gitcmd.Repo{}, false
	}
	return gitcmd.At(top)
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// identity changes whenever git replaces the file. It is empty for a missing one.
func identity(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// readFile returns the content of a regular file, and nothing for anything else.
func readFile(path string) []byte {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

func readLine(path string) string { return strings.TrimSpace(string(readFile(path))) }

// IndexKey returns a text that changes whenever what any of the repositories has staged does.
func (s State) IndexKey() (key string) {
	for _, repo := range s.Repos {
		key += fmt.Sprintln(repo.Index)
	}
	return key
}
