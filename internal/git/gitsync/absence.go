package gitsync

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// Absence is a carried path that git has taken out of a working tree, and has not deleted:
// one that is marked skip-worktree, as by a sparse checkout, or a submodule that is not checked out.
type Absence struct {
	Path      string
	Submodule bool
	// Occupied means that a submodule's directory has files, which checking it out could overwrite.
	Occupied bool
	// Remote says which side lacks the path. The host sets it.
	Remote bool
}

// Absences holds absences by their paths.
type Absences map[string]Absence

// Over returns the absence that path lies in, if there is one.
func (a Absences) Over(path string) (Absence, bool) {
	for ; len(a) > 0 && path != ""; path, _ = manifest.Split(path) {
		if absence, ok := a[path]; ok {
			return absence, true
		}
	}
	return Absence{}, false
}

// Cover reports whether path lies in one of the absences.
func (a Absences) Cover(path string) bool {
	_, ok := a.Over(path)
	return ok
}

// Carried reports whether base has files at the absence's path.
func (a Absence) Carried(base *manifest.Node) bool {
	n := base.Find(a.Path)
	return n != nil && (n.IsLeaf() || len(n.Children) > 0)
}

func (a Absence) String() string {
	if a.Remote {
		return quote.Name(a.Path) + " is not checked out on the remote"
	}
	return quote.Name(a.Path) + " is not checked out here"
}

// Remedy returns the step that ends the absence. root is the local workspace.
func (a Absence) Remedy(root string) string {
	dir, name := manifest.Split(a.Path)
	git := "git -C " + quote.Word(filepath.Join(root, dir))
	if a.Remote {
		git = remoteGit(dir)
	}
	// Git cannot restore a directory of a sparse index.
	command := " -c index.sparse=false restore --ignore-skip-worktree-bits -- "
	if a.Submodule {
		// After an update that failed, git writes no file unless it is forced to.
		command = " submodule update --init --force -- "
	}
	step := "check it out with `" + git + command + quote.Word(name) + "`"
	if a.Occupied {
		return "move the files in " + quote.Name(a.Path) + " away, and " + step
	}
	return step
}

// Absences returns those of the workspace at root, in its own repository and its submodules. base is the baseline.
func (s State) Absences(root string, base *manifest.Node) []Absence {
	return findAbsences(root, base, nil, transform(s.Repos, func(r RepoState) string { return r.Path }))
}

// AbsencesAt returns the absences that sorted changes may lie in, in any repository at or around root.
// scanned is the scan of root that gave the changes, or nil if they are the other side's.
func AbsencesAt(root string, base, scanned *manifest.Node, changes []manifest.Change) []Absence {
	dirs, removed := set{}, ""
	for _, c := range changes {
		if removed != "" && manifest.Within(c.Path, removed) {
			continue
		}
		if c.RemovesDir() {
			removed = c.Path
		}
		dirs[""] = true
		for dir := range manifest.Ancestors(c.Path) {
			if !dirs[dir] && base.Find(dir) != nil {
				dirs[dir] = true
			}
		}
	}
	return findAbsences(root, base, scanned, dirs.sorted())
}

// findAbsences looks in the repositories that start at any of dirs. "" stands for the one that holds root.
func findAbsences(root string, base, scanned *manifest.Node, dirs []string) (found []Absence) {
	if len(dirs) == 0 || len(base.Children) == 0 {
		return nil
	}
	root, err := realPath(root)
	if err != nil {
		return nil
	}
	for _, dir := range dirs {
		open := gitcmd.At
		if dir == "" {
			open = gitcmd.Find
		}
		if at, ok := open(filepath.Join(root, dir)); ok {
			c := checkout{Repo: at, index: at.Index(), root: root + "/", base: base, scanned: scanned}
			found = slices.Concat(found, c.skipped(), c.submodules())
		}
	}
	slices.SortFunc(found, func(a, b Absence) int { return manifest.ComparePaths(a.Path, b.Path) })
	return found
}

// checkout is a repository's working tree, set against the baseline of the workspace at root, which ends in a slash.
type checkout struct {
	gitcmd.Repo
	index gitcmd.Index
	root  string
	base  *manifest.Node
	// scanned may be nil.
	scanned *manifest.Node
}

// absence returns the Absence for a path of the repository, and whether that is carried.
func (c checkout) absence(tracked string) (Absence, bool) {
	inWorkspace, inside := strings.CutPrefix(c.Top+"/"+tracked, c.root)
	a := Absence{Path: inWorkspace}
	return a, inside && a.Carried(c.base)
}

func (c checkout) has(tracked string) bool { return exists(filepath.Join(c.Top, tracked)) }

// skipped returns the skip-worktree paths that have no file. A directory that is gone stands for its paths, if all are such.
func (c checkout) skipped() (found []Absence) {
	var expected set
	last := ""
	for _, tracked := range c.index.Skipped {
		if last != "" && manifest.Within(tracked, last) {
			continue
		}
		a, carried := c.absence(tracked)
		if !carried || c.has(tracked) || c.onlyUnwatched(tracked) {
			continue
		}
		if expected == nil {
			expected = c.expectedDirs()
		}
		for last = tracked; ; last = path.Dir(last) {
			dir := path.Dir(last)
			above, carried := c.absence(dir)
			if !carried || expected[dir] || c.has(dir) {
				break
			}
			a = above
		}
		found = append(found, a)
	}
	return found
}

// onlyUnwatched reports a mark of [repo.markedBySow]'s kind, outside a sparse checkout. Git has not taken that file away.
func (c checkout) onlyUnwatched(tracked string) bool {
	entry, known := c.index.Entry(tracked)
	return known && entry.Size == 0 && !exists(filepath.Join(c.GitDir, "info", "sparse-checkout"))
}

// expectedDirs returns the directories in which git expects a file.
func (c checkout) expectedDirs() set {
	dirs, skipped := set{}, setOf(c.index.Skipped)
	for tracked := range c.index.Paths() {
		if !skipped[tracked] {
			for dir := range manifest.Ancestors(tracked) {
				dirs[dir] = true
			}
		}
	}
	return dirs
}

// submodules returns the submodules that are not checked out. One whose directory is gone is deleted.
func (c checkout) submodules() (found []Absence) {
	for _, tracked := range c.index.Gitlinks {
		a, carried := c.absence(tracked)
		if !carried {
			continue
		}
		entries, err := os.ReadDir(filepath.Join(c.Top, tracked))
		if err != nil {
			continue
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name() == ".git" })
		if c.scannedEmpty(a.Path) {
			// Git may have checked it out since the scan, whose removals are still no deletions.
			entries = nil
		}
		a.Submodule, a.Occupied = true, len(entries) > 0
		if !c.checkedOut(tracked, c.base.Find(a.Path), entries) {
			found = append(found, a)
		}
	}
	return found
}

// scannedEmpty reports whether the scan found nothing but .git in a directory of the workspace.
func (c checkout) scannedEmpty(dir string) bool {
	seen := c.scanned.Find(dir)
	return seen != nil && !slices.ContainsFunc(seen.Children, func(n manifest.Node) bool { return n.Name != ".git" })
}

// checkedOut judges a submodule by its entries other than .git, and by base, which is what the baseline has of it.
func (c checkout) checkedOut(submodule string, base *manifest.Node, entries []os.DirEntry) bool {
	if c.has(submodule + "/.git") {
		// Git writes .git first, and leaves it if the checkout fails.
		return len(entries) > 0 || expectsNoFile(filepath.Join(c.Top, submodule))
	}
	if c.keepsRepository(submodule) {
		return c.hasAll(submodule, base)
	}
	// One that came as plain files never had a repository.
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return base.Child(e.Name()) != nil })
}

// expectsNoFile reports whether the repository at top has an index, and that asks for no file.
func expectsNoFile(top string) bool {
	at, ok := gitcmd.At(top)
	if !ok || !exists(filepath.Join(at.GitDir, "index")) {
		return false
	}
	index := at.Index()
	return len(slices.Collect(index.Paths())) == len(index.Skipped)
}

// keepsRepository reports whether git has put a submodule's repository aside, as a deinit does.
func (c checkout) keepsRepository(submodule string) bool {
	_, names := readGitmodules(c.Top)
	name := names[submodule]
	return name != "" && exists(filepath.Join(c.GitDir, "modules", name, "HEAD"))
}

// hasAll reports whether the working tree has, below dir, each path of base.
func (c checkout) hasAll(dir string, base *manifest.Node) bool {
	for path := range base.All() {
		if !c.has(dir + "/" + path) {
			return false
		}
	}
	return true
}
