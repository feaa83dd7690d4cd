package ignore

import (
	"cmp"

	"github.com/sow/sow/manifest"
)

// FoldsCase reports whether git takes names that differ only in letter case for one. It is false for a nil Dir.
func (d *Dir) FoldsCase() bool { return d != nil && d.git.repo.fold }

// IndexCase returns name in the letter case that git's index has for it, or else as it is.
func (d *Dir) IndexCase(name string) string {
	if !d.FoldsCase() {
		return name
	}
	_, indexed := manifest.Split(d.git.repo.indexCase(d.git.prefix + name))
	return cmp.Or(indexed, name)
}

// indexCase returns the index's one spelling of a path, if git folds case, or else "".
func (repo *repository) indexCase(path string) string {
	path = lower(repo.composed(path))
	if !repo.fold || !repo.tracks(path) && !repo.tracksBelow(path+"/") {
		return ""
	}
	return repo.cases()[path]
}

func letterCases(paths []string) map[string]string {
	cases := make(map[string]string, len(paths))
	for _, path := range paths {
		for ; path != ""; path, _ = manifest.Split(path) {
			lowered := lower(path)
			if known, seen := cases[lowered]; !seen {
				cases[lowered] = path
			} else if known != path {
				cases[lowered] = ""
			}
		}
	}
	return cases
}
