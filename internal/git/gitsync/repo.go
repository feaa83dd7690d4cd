package gitsync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/git/gitcmd"
)

// repo runs git on one repository, for the length of one operation.
type repo struct {
	gitcmd.Repo
	config map[string]string
	// partial reports a partial clone, which lacks some objects of its history.
	partial bool
	flags   []string
	env     []string
	// ownIndex is the sum of the index as a move left it.
	ownIndex uint64
}

// openRepo opens a repository of the remote.
func openRepo(ctx context.Context, root, path string) (*repo, error) {
	at, ok := repoAt(root, path)
	switch {
	case !ok:
		return nil, errNoRepo(root, path)
	case !foreign(at):
		return readConfig(ctx, at)
	}
	r, err := readConfig(ctx, at, pointAt(at)...)
	r.disableFilters()
	for key := range r.config {
		if hook, ok := strings.CutSuffix(key, ".event"); ok && strings.HasPrefix(hook, "hook.") {
			r.flags = append(r.flags, "-c", hook+".enabled=false")
		}
	}
	return r, err
}

// readConfig returns the repository with its settings, and with more environment.
func readConfig(ctx context.Context, at gitcmd.Repo, env ...string) (*repo, error) {
	r := &repo{Repo: at, config: map[string]string{}, env: append(env, "GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1")}
	settings, err := r.records(ctx, "", "config", "-z", "--list")
	for _, setting := range settings {
		key, value, valued := strings.Cut(setting, "\n")
		if !valued {
			value = "true"
		}
		r.config[key] = value
		r.partial = r.partial || key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") && value == "true"
	}
	return r, err
}

// openHostRepo opens a local repository, with every content filter off, since a
// .gitattributes from the remote chooses which of them git would run.
func openHostRepo(ctx context.Context, root, path string) (*repo, error) {
	at, ok := repoAt(root, path)
	if !ok {
		return nil, errNoRepo(root, path)
	}
	r, err := readConfig(ctx, at, "GIT_ALLOW_PROTOCOL=") // an older git fetches what a partial clone lacks
	r.disableFilters()
	return r, err
}

func (r *repo) disableFilters() {
	for key := range r.config {
		if strings.HasPrefix(key, "filter.") {
			r.flags = append(r.flags, "-c", key+"=")
		}
	}
}

func errNoRepo(root, path string) error {
	return errMoved("there is no longer a git repository at " + filepath.Join(root, path))
}

func errMoved(what string) error {
	return fault.Transient("git_moved", what, "run the same command again")
}

// with returns r with more environment.
func (r *repo) with(env ...string) *repo {
	derived := *r
	derived.env = slices.Concat(r.env, env)
	return &derived
}

func (r *repo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := gitcmd.Command(ctx, r.Top, slices.Concat(r.flags, args)...)
	cmd.Env = append(cmd.Env, r.env...)
	return cmd
}

func (r *repo) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := r.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &stderr
	cmd.WaitDelay = 0 // the link may take any time to drain git's output
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("git %s: %s (%w)", args[0], bytes.TrimSpace(stderr.Bytes()), err)
	}
	return nil
}

func (r *repo) run(ctx context.Context, input string, args ...string) error {
	return r.stream(ctx, strings.NewReader(input), nil, args...)
}

// text returns git's output, without its last newline.
func (r *repo) text(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := r.stream(ctx, strings.NewReader(input), &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (r *repo) lines(ctx context.Context, input string, args ...string) ([]string, error) {
	out, err := r.text(ctx, input, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

// records returns output that -z has separated.
func (r *repo) records(ctx context.Context, input string, args ...string) ([]string, error) {
	out, err := r.text(ctx, input, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// each writes items with something before and after every one, for git's standard input.
func each(before string, items []string, after string) string {
	if len(items) == 0 {
		return ""
	}
	return before + strings.Join(items, after+before) + after
}

func (r *repo) sha256() bool { return r.config["extensions.objectformat"] == "sha256" }

// orEmptyTree stands the empty tree in for the commit of an unborn branch.
func (r *repo) orEmptyTree(id string) string {
	switch {
	case id != "":
		return id
	case r.sha256():
		return "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
	}
	return "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
}

// present returns those of ids that name an object of the given type, or of any for "".
func (r *repo) present(ctx context.Context, kind string, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	answers, err := r.lines(ctx, each("", ids, "\n"), "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	var found []string
	for _, answer := range answers {
		if id, is, _ := strings.Cut(answer, " "); is == kind || kind == "" && is != "missing" {
			found = append(found, id)
		}
	}
	return found, err
}

// ifPresent returns commit, or "" if it is not in the repository, as after a rewrite and a prune.
func (r *repo) ifPresent(ctx context.Context, commit string) (string, error) {
	if found, err := r.present(ctx, "commit", distinct(commit)); len(found) == 0 {
		return "", err
	}
	return commit, nil
}

// mergeBase returns the newest commit that a and b share, or "" if there is none or one is unknown.
func (r *repo) mergeBase(ctx context.Context, a, b string) (string, error) {
	if a == b {
		return a, nil
	}
	if known, err := r.present(ctx, "commit", distinct(a, b)); err != nil || len(known) < 2 {
		return "", err
	}
	base, err := r.text(ctx, "", "merge-base", a, b)
	if exitedWith(err, 1) {
		return "", nil
	}
	return base, err
}

// contains reports whether the history of tip holds commit. Every history holds "".
func (r *repo) contains(ctx context.Context, tip, commit string) (bool, error) {
	if commit == "" {
		return true, nil
	}
	base, err := r.mergeBase(ctx, tip, commit)
	return base == commit, err
}

// refsUnder returns the refs below prefix, named without it.
func (r *repo) refsUnder(ctx context.Context, prefix string, filters ...string) ([]ref, error) {
	lines, err := r.lines(ctx, "", slices.Concat([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, filters, []string{prefix})...)
	refs := make([]ref, len(lines))
	for i, line := range lines {
		id, name, _ := strings.Cut(line, " ")
		refs[i] = ref{strings.TrimPrefix(name, prefix), id}
	}
	return refs, err
}

// setRefs points refs below prefix at their objects. It removes any older ref
// in the way of one, as "a" is of "a/b", and keeps its target as a backup, as it does for a tag that moves.
func (r *repo) setRefs(ctx context.Context, prefix string, refs []ref) error {
	if len(refs) == 0 {
		return nil
	}
	existing, err := r.refsUnder(ctx, prefix)
	if err != nil {
		return err
	}
	wanted, dirs := map[string]string{}, set{}
	for _, ref := range refs {
		wanted[ref.name] = ref.id
		for dir := filepath.Dir(ref.name); dir != "."; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	var removals, updates strings.Builder
	inPlace, backups := set{}, set{}
	for _, old := range existing {
		inPlace[old.name] = wanted[old.name] == old.id
		clashes := dirs[old.name]
		for dir := filepath.Dir(old.name); dir != "."; dir = filepath.Dir(dir) {
			clashes = clashes || wanted[dir] != ""
		}
		if clashes || strings.HasPrefix(prefix+old.name, tagsPrefix) && wanted[old.name] != "" && !inPlace[old.name] {
			backups[backupPrefix+old.id+" "+old.id] = true
		}
		if clashes {
			fmt.Fprintf(&removals, "delete %s%s\n", prefix, old.name)
		}
	}
	removals.WriteString(each("update ", backups.sorted(), "\n"))
	for _, ref := range refs {
		if !inPlace[ref.name] {
			fmt.Fprintf(&updates, "update %s%s %s\n", prefix, ref.name, ref.id)
		}
	}
	for _, script := range distinct(removals.String(), updates.String()) {
		if err := r.run(ctx, script, "update-ref", "--no-deref", "-m", "sow", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// checkedOut returns the branches that the repository's working trees are on. Moving one would leave its tree's files behind.
func (r *repo) checkedOut(ctx context.Context) ([]string, error) {
	lines, err := r.lines(ctx, "", "worktree", "list", "--porcelain")
	var branches []string
	for _, line := range lines {
		if branch, ok := strings.CutPrefix(line, "branch "+headsPrefix); ok && validName(branch) {
			branches = append(branches, branch)
		}
	}
	return branches, err
}

// shallow returns the commits at which this repository's history is cut.
func (r *repo) shallow() []string {
	return filter(strings.Fields(readLine(filepath.Join(r.CommonDir, "shallow"))), validID)
}

// scratch returns an unused path in dir, and a function that removes what is then there.
func scratch(dir string) (path string, remove func(), err error) {
	if dir != "" {
		sweep(dir)
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf(scratchPrefix, os.Getpid()))
	if err != nil {
		return "", nil, err
	}
	path = file.Name()
	return path, func() { _ = os.RemoveAll(path) }, errors.Join(file.Close(), os.Remove(path))
}

// scratchPrefix holds the id of the process that uses the path.
const scratchPrefix = "tmp_sow_%d_"

// sweep removes the scratch paths of processes that were killed.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), scratchPrefix, &pid); err == nil && pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
