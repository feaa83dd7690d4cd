package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// repo runs git on one repository, for one task.
type repo struct {
	*task
	gitcmd.Repo
	config  map[string]string
	objects *gitcmd.Objects
	// partial reports a partial clone, which lacks some objects of its history.
	partial bool
	flags   []string
	env     []string
	// bases has the merge bases that were found, by their commits.
	bases map[string]string
	// ownIndex is the sum of the index as a move left it.
	ownIndex uint64
}

// openRepo opens a repository of the remote.
func (t *task) openRepo(root, path string) *repo {
	at := t.locate(root, path)
	if !foreign(at) {
		return t.open(at)
	}
	r := t.open(at, pointAt(at)...)
	r.disableFilters()
	for key := range r.config {
		if hook, ok := strings.CutSuffix(key, ".event"); ok && strings.HasPrefix(hook, "hook.") {
			r.flags = append(r.flags, "-c", hook+".enabled=false")
		}
	}
	return r
}

// open returns a repository with its settings, and with more environment.
func (t *task) open(at gitcmd.Repo, env ...string) *repo {
	r := &repo{task: t, Repo: at, objects: at.Objects(t.ctx, env...), bases: map[string]string{}}
	r.env = slices.Concat(env, []string{"GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1"})
	t.do(func() error {
		config, err := at.Config(t.ctx, env...)
		r.config = config.Values()
		return err
	})
	for key, value := range r.config {
		r.partial = r.partial || key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") && value == "true"
	}
	return r
}

// openHostRepo opens a local repository, with every content filter off, since a
// .gitattributes from the remote chooses which of them git would run.
func (t *task) openHostRepo(root, path string) *repo {
	r := t.open(t.locate(root, path))
	noteOpened(t.ctx, r.Repo)
	r.env = append(r.env, "GIT_ALLOW_PROTOCOL=") // an older git fetches what a partial clone lacks
	r.disableFilters()
	return r
}

func (r *repo) disableFilters() {
	for key := range r.config {
		if strings.HasPrefix(key, "filter.") {
			r.flags = append(r.flags, "-c", key+"=")
		}
	}
}

// locate finds the repository at path. In place of one that is gone, it returns a place where no file can be.
func (t *task) locate(root, path string) gitcmd.Repo {
	at, ok := repoAt(root, path)
	if !ok {
		t.fail(errMoved("there is no longer a git repository at " + filepath.Join(root, path)))
		return gitcmd.Repo{Top: os.DevNull, GitDir: os.DevNull, CommonDir: os.DevNull}
	}
	return at
}

func errMoved(what string) error {
	return fault.Transient("git_moved", what, "run the same command again")
}

// with returns r with more environment.
func (r *repo) with(env ...string) *repo {
	derived := *r
	derived.env, derived.bases = slices.Concat(r.env, env), map[string]string{}
	return &derived
}

// attempt returns r for steps whose failure is kept apart from its task's.
func (r *repo) attempt() *repo {
	derived := r.with()
	derived.task = &task{ctx: r.ctx, failure: r.Err()}
	return derived
}

// stream runs git, unless the task has failed. It returns a failure, and does not record it.
func (r *repo) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	if err := r.Err(); err != nil {
		return err
	}
	cmd := gitcmd.Command(ctx, r.Top, slices.Concat(r.flags, args)...)
	cmd.Env = append(cmd.Env, r.env...)
	cmd.Stdin, cmd.Stdout = in, out
	cmd.WaitDelay = 0 // the link may take any time to drain git's output
	return gitcmd.Run(ctx, cmd)
}

// try is text for a command whose failure is an answer. It returns that, and does not record it.
func (r *repo) try(input string, args ...string) (string, error) {
	var out strings.Builder
	err := r.stream(r.ctx, strings.NewReader(input), &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func exitedWith(err error, code int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == code
}

func (r *repo) run(input string, args ...string) { r.text(input, args...) }

// text returns git's output, without its last newline.
func (r *repo) text(input string, args ...string) string {
	out, err := r.try(input, args...)
	if err != nil {
		r.fail(err)
		return ""
	}
	return out
}

func (r *repo) lines(input string, args ...string) []string {
	return split(r.text(input, args...), '\n')
}

// records returns output that -z has separated.
func (r *repo) records(input string, args ...string) []string {
	return split(r.text(input, args...), 0)
}

func split(text string, separator rune) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == separator })
}

// each writes items with something before and after every one, for git's standard input.
func each(before string, items []string, after string) string {
	if len(items) == 0 {
		return ""
	}
	return before + strings.Join(items, after+before) + after
}

// revRange selects, for git's standard input, the history of tips less that of except.
func revRange(tips, except []string) string { return each("", tips, "\n") + each("^", except, "\n") }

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
func (r *repo) present(kind string, ids []string) []string {
	var found []string
	for _, answer := range r.describeObjects(ids, "%(objectname) %(objecttype)") {
		if id, is, _ := strings.Cut(answer, " "); is == kind || kind == "" && is != "missing" {
			found = append(found, id)
		}
	}
	return found
}

// describeObjects returns a line for each of ids, in a format of git cat-file.
func (r *repo) describeObjects(ids []string, format string) []string {
	if len(ids) == 0 {
		return nil
	}
	return r.lines(each("", ids, "\n"), "cat-file", "--buffer", "--batch-check="+format)
}

// presentCommits returns those of ids that are commits here, once each. One may be gone, as after a rewrite and a prune.
func (r *repo) presentCommits(ids ...string) []string { return r.present("commit", distinct(ids...)) }

// hasCommits reports whether all of ids are commits here, or "".
func (r *repo) hasCommits(ids ...string) bool {
	return len(r.presentCommits(ids...)) == len(distinct(ids...))
}

// firstPresent returns the first of ids that is a commit here, or "".
func (r *repo) firstPresent(ids ...string) string { return cmp.Or(r.presentCommits(ids...)...) }

// mergeBase returns the newest commit that tip shares with any of others, or "" if there is none or one is unknown.
func (r *repo) mergeBase(tip string, others ...string) string {
	if slices.Contains(others, tip) || tip == "" {
		return tip
	}
	commits := distinct(append([]string{tip}, others...)...)
	key := strings.Join(commits, " ")
	if len(commits) > 1 && r.bases[key] == "" {
		base, err := r.try("", append([]string{"merge-base"}, commits...)...)
		if err != nil && !exitedWith(err, 1) && r.hasCommits(commits...) {
			r.fail(err)
		}
		r.bases[key] = base
	}
	return r.bases[key]
}

// contains reports whether the history of tip holds commit. Every history holds "".
func (r *repo) contains(tip, commit string) bool {
	// In one order, the question serves for its converse too.
	return commit == "" || r.mergeBase(min(tip, commit), max(tip, commit)) == commit
}

// countCommits counts the commits in the history of tips, less that of except. Either may hold "".
func (r *repo) countCommits(tips []string, except ...string) int {
	tips, except = distinct(tips...), distinct(except...)
	if len(tips) == 0 || slices.Equal(tips, except) {
		return 0
	}
	return r.number(revRange(tips, except), "rev-list", "--count", "--stdin")
}

// number runs a git that prints one.
func (r *repo) number(input string, args ...string) int {
	n, err := strconv.Atoi(r.text(input, args...))
	r.fail(err)
	return n
}

// refsUnder returns the refs below prefix, named without it.
func (r *repo) refsUnder(prefix string, filters ...string) []ref {
	args := slices.Concat([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, filters, []string{prefix})
	return transform(r.lines("", args...), func(line string) ref {
		id, name, _ := strings.Cut(line, " ")
		return ref{strings.TrimPrefix(name, prefix), id}
	})
}

// setRefs points refs below prefix at their objects. It removes any older ref
// in the way of one, as "a" is of "a/b", and keeps its target as a backup, as it does for a tag that moves.
func (r *repo) setRefs(prefix string, refs []ref) {
	if len(refs) == 0 {
		return
	}
	wanted, dirs := map[string]string{}, set{}
	for _, ref := range refs {
		wanted[ref.name] = ref.id
		for dir := range manifest.Ancestors(ref.name) {
			dirs[dir] = true
		}
	}
	var removals, updates strings.Builder
	inPlace, backups := set{}, set{}
	for _, old := range r.refsUnder(prefix) {
		inPlace[old.name] = wanted[old.name] == old.id
		clashes := dirs[old.name]
		for dir := range manifest.Ancestors(old.name) {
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
		r.run(script, "update-ref", "--no-deref", "-m", "sow", "--stdin")
	}
}

// backUp gives an object a ref that keeps it, and returns that.
func (r *repo) backUp(id string) string {
	r.run("", "update-ref", backupPrefix+id, id)
	return backupPrefix + id
}

// checkedOut returns the branches that the repository's working trees are on. Moving one would leave its tree's files behind.
func (r *repo) checkedOut() []string {
	return filter(r.listWorktrees("branch "+headsPrefix), validName)
}

// listWorktrees returns what follows label in the list of working trees.
func (r *repo) listWorktrees(label string) []string {
	return cutPrefixes(r.lines("", "worktree", "list", "--porcelain"), label)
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
		return "", func() {}, err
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
		_, err := fmt.Sscanf(entry.Name(), scratchPrefix, &pid)
		if err == nil && pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
