package ignore

import (
	"slices"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/git/gitcmd"
)

// trackedByGit stands as the deciding rule for what the index keeps in.
var trackedByGit = &rule{source: "git index"}

// repository is what git knows beyond the .gitignore files. Outside a
// repository only Top is set, and nothing is tracked.
type repository struct {
	gitcmd.Repo
	// fold is core.ignoreCase.
	fold bool
	// excludes holds the global excludes and info/exclude, as seen from Top.
	excludes stack
	// tracked is sorted, and in lower case with fold. It may wait for git.
	tracked func() []string
}

// openRepository waits for git's configuration only. index lists the tracked files.
func (r *Rules) openRepository(at gitcmd.Repo, index func() ([]string, error)) *repository {
	repo := &repository{Repo: at}
	if r.options.Remote {
		repo.excludes = repo.excludes.push(newLayer(inheritedSource, r.options.Inherited, false))
	} else {
		config, err := at.Config(r.ctx)
		r.failGit(at, err)
		repo.fold = config.Bool("core.ignorecase")
		repo.excludes = repo.excludes.push(r.readLayer(config.ExcludesFile(), 0, repo.fold))
	}
	if at.GitDir != "" {
		repo.excludes = repo.excludes.push(r.readLayer(at.CommonDir+"/info/exclude", 0, repo.fold))
	}
	repo.tracked = sync.OnceValue(func() []string {
		paths, err := index()
		r.failGit(at, err)
		if repo.fold {
			paths = strings.Split(lower(strings.Join(paths, "\x00")), "\x00")
			slices.Sort(paths)
		}
		return paths
	})
	return repo
}

// index returns a function that asks git, once, for the tracked files.
func (r *Rules) index(at gitcmd.Repo) func() ([]string, error) {
	return sync.OnceValues(func() ([]string, error) {
		if r.options.Remote || at.GitDir == "" || !gitcmd.Available() {
			return nil, nil
		}
		return at.Tracked(r.ctx)
	})
}

func (r *Rules) failGit(at gitcmd.Repo, err error) {
	switch {
	case err == nil:
	case r.ctx.Err() != nil:
		r.fail(r.ctx.Err())
	default:
		r.fail(fault.New(fault.Failed, "git_failed", "git cannot tell which files belong to "+at.Top,
			"make `git status` work in that directory, then run the same command again").Because(err))
	}
}

// tracks reports whether path is a file or a submodule in the index.
func (repo *repository) tracks(path string) bool {
	_, found := slices.BinarySearch(repo.tracked(), path)
	return found
}

// tracksBelow takes a directory's path with its final slash.
func (repo *repository) tracksBelow(dir string) bool {
	paths := repo.tracked()
	i, _ := slices.BinarySearch(paths, dir)
	return i < len(paths) && strings.HasPrefix(paths[i], dir)
}

// gitView is git's side of one directory.
type gitView struct {
	repo *repository
	// prefix leads from the repository's top to here, folded as the index is.
	prefix string
	rules  stack
	// ignored is the rule that ignores this directory or one above it.
	ignored *rule
}

func (repo *repository) top() gitView { return gitView{repo: repo, rules: repo.excludes} }

// enter takes a name that is folded if the repository folds.
func (v gitView) enter(name string) gitView {
	next := gitView{repo: v.repo, prefix: v.prefix + name + "/", ignored: v.match(newEntry(name, true)).positive()}
	if next.ignored == nil {
		next.rules = v.rules.enter(name)
	}
	return next
}

func (v *gitView) match(e entry) *rule {
	if v.ignored != nil {
		return v.ignored
	}
	return v.rules.match(e)
}

// keeps reports whether the index holds the entry, or for a directory anything in it.
func (v *gitView) keeps(name string, isDir bool) bool {
	return v.repo.tracks(v.prefix+name) || isDir && v.repo.tracksBelow(v.prefix+name+"/")
}

func (v *gitView) spelling(name, lowered string) string {
	if v.repo.fold {
		return lowered
	}
	return name
}
