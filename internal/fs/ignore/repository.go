package ignore

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/rootfs"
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
	// cases has the letter case of each tracked path and directory, by its lower case: "" if the index has several.
	cases func() map[string]string
	// precompose is core.precomposeUnicode: git spells an accent as one character, whatever the disk does.
	precompose bool
	// objects is nil where git cannot be asked.
	objects *gitcmd.Objects

	// encrypting names the filters of git's settings that encrypt.
	encrypting []string
	// decrypted is nil unless there are any.
	decrypted *gitcmd.Decrypted
	macros    macros
	// userFilters holds the global attributes, and ownFilters info/attributes, as seen from Top.
	userFilters, ownFilters stack
}

// openRepository waits for git's configuration only. index lists the tracked files.
func (r *Rules) openRepository(at gitcmd.Repo, index func() ([]string, error)) *repository {
	repo := &repository{Repo: at, macros: macros{}}
	switch {
	case r.options.All:
	case r.options.Remote:
		repo.excludes = repo.excludes.push(newLayer(inheritedSource, r.options.Inherited, false))
	default:
		r.configure(repo)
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
	repo.cases = sync.OnceValue(func() map[string]string {
		paths, _ := index()
		return letterCases(paths)
	})
	return repo
}

// configure applies git's settings.
func (r *Rules) configure(repo *repository) {
	config, err := repo.Config(r.ctx)
	r.failGit(repo.Repo, err)
	repo.fold, repo.precompose = config.Bool("core.ignorecase"), config.Bool("core.precomposeunicode")
	repo.excludes = repo.excludes.push(r.readLayer(config.ExcludesFile(), 0, repo.fold))
	repo.encrypting, err = EncryptingFilters(r.ctx, repo.Repo, config)
	r.failGit(repo.Repo, err)
	if repo.GitDir == "" {
		return
	}
	if gitcmd.Available() {
		repo.objects = repo.Objects(r.ctx)
	}
	if repo.objects != nil && len(repo.encrypting) > 0 {
		repo.decrypted = repo.objects.Decrypted()
	}
	user, top, own := config.AttributesFile(), repo.Top+"/.gitattributes", repo.CommonDir+"/info/attributes"
	userText, topText, ownText := r.readFile(user, 0), r.readFile(top, 0), r.readFile(own, 0)
	// Each of the three may use the macros of the others.
	for _, text := range [][]byte{userText, topText, ownText} {
		repo.defineMacros(text)
	}
	repo.userFilters = repo.userFilters.push(repo.parseFilters(user, userText))
	repo.ownFilters = repo.ownFilters.push(repo.parseFilters(own, ownText))
}

// loadFilters adds the .gitattributes of v's directory. Where that is missing, git reads the one in the index.
func (r *Rules) loadFilters(v *gitView, source string, content []byte) {
	if r.options.Remote || r.options.All {
		return
	}
	repo, path := v.repo, v.prefix+".gitattributes"
	if content == nil && len(repo.encrypting) > 0 && repo.objects != nil && repo.tracks(path) {
		var staged bytes.Buffer
		if _, err := repo.objects.Copy(&staged, ":0:"+path); !errors.Is(err, gitcmd.ErrNoObject) {
			r.failGit(repo.Repo, err)
		}
		content = staged.Bytes()
	}
	if len(content) > 0 && !r.tooLarge(source, content) {
		v.filters = v.filters.push(repo.parseFilters(source, content))
	}
}

// sharesObjectsWith reports whether other is a worktree of the same repository.
func (repo *repository) sharesObjectsWith(other gitcmd.Repo) bool {
	if repo.GitDir == "" || other.GitDir == "" {
		return false
	}
	ours, _ := os.Stat(repo.CommonDir)
	theirs, _ := os.Stat(other.CommonDir)
	return os.SameFile(ours, theirs)
}

// composed returns a path as git spells its accents.
func (repo *repository) composed(path string) string {
	if repo.precompose {
		return Composed(path)
	}
	return path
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
	case rootfs.Exhausted(err):
		r.fail(err)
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
	// filters says which files are encrypted, unless ownFilters does.
	filters, ownFilters stack
}

func (repo *repository) top() gitView {
	return gitView{repo: repo, rules: repo.excludes, filters: repo.userFilters, ownFilters: repo.ownFilters}
}

// enter takes a name that is folded if the repository folds.
func (v gitView) enter(name string) gitView {
	next := gitView{repo: v.repo, prefix: v.prefix + name + "/", ignored: v.match(newEntry(name, true)).positive()}
	next.filters, next.ownFilters = v.filters.enter(name), v.ownFilters.enter(name)
	if next.ignored == nil {
		next.rules = v.rules.enter(name)
	}
	return next
}

func (v *gitView) match(e entry) *rule {
	if v.ignored != nil {
		return v.ignored
	}
	r := v.rules.match(e)
	return cmp.Or(r.positive(), builtByName(e.name), r)
}

// keeps reports whether the index holds the entry, or for a directory anything in it.
func (v *gitView) keeps(name string, isDir bool) bool {
	return v.repo.tracks(v.prefix+name) || isDir && v.repo.tracksBelow(v.prefix+name+"/")
}

func (v *gitView) spelling(name, lowered string) string {
	if v.repo.fold {
		name = lowered
	}
	return v.repo.composed(name)
}
