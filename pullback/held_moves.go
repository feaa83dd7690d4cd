package pullback

import (
	"io/fs"
	"path/filepath"

	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

// movedGitIgnores returns both paths of each .gitignore that sorted changes move with its directory, to one that
// is new here. It returns none if any file here would then be selected otherwise: their rules may depend on each other.
func (p *puller) movedGitIgnores(changes []manifest.Change) map[string]bool {
	var candidates []manifest.Change
	for _, c := range changes {
		dir, _ := manifest.Split(c.Path)
		if dir != "" && hold.IsGitIgnore(c.Path) && (c.New.Kind == manifest.Absent || p.absent(dir)) {
			candidates = append(candidates, c)
		}
	}
	moved, vacated := map[string]bool{}, map[string]bool{}
	for to, from := range manifest.Renames(candidates) {
		dir, _ := manifest.Split(from)
		moved[from], moved[to], vacated[dir] = true, true, true
	}
	without := p.selection.WithoutGitIgnores(vacated)
	for dir := range vacated {
		if !p.needsNoRules(dir, without, changes) {
			return nil
		}
	}
	return moved
}

// needsNoRules reports whether changes remove all the baseline's files below dir, and whether
// all that is there now, such as what a build left, is selected without some rules as it is with them.
func (p *puller) needsNoRules(dir string, without *tree.Selection, changes []manifest.Change) bool {
	same := true
	err := filepath.WalkDir(filepath.Join(p.Host.Root, dir), func(abs string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path, _ := filepath.Rel(p.Host.Root, abs)
		selected := p.selection.Selects(path, entry.IsDir())
		at, changed := manifest.Search(changes, path)
		stays := p.Baseline.Tree.At(path).IsLeaf() && (!changed || changes[at].New.Kind != manifest.Absent)
		// A file of rules may be what keeps itself selected.
		ruled := selected != without.Selects(path, entry.IsDir()) && (!selected || !hold.IsGitIgnore(path))
		switch {
		case stays || ruled:
			same = false
			return fs.SkipAll
		case entry.IsDir() && !selected:
			return fs.SkipDir
		}
		return nil
	})
	return same && err == nil && without.Err() == nil
}
