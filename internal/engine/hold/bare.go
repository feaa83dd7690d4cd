package hold

import (
	"path"
	"slices"
	"strings"
)

// bareParts maps the folded names that make up a bare repository, or steer one, to git's spelling.
var bareParts = map[string]string{
	"head": "HEAD", "objects": "objects", "refs": "refs", "commondir": "commondir",
	"config": "config", "config.worktree": "config.worktree", "hooks": "hooks",
}

// inBareRepository reports whether rel is a working part of a directory that
// git will take for a repository, and so obey its config.
func (p *Policy) inBareRepository(rel string, after View) bool {
	dir := ""
	for name := range strings.SplitSeq(rel, "/") {
		if part, ok := bareParts[Fold(name)]; ok {
			// after knows incoming paths only as they are spelled, but a disk may fold them.
			if key := Fold(dir) + "/" + part; !slices.Contains(p.spellings[key], path.Join(dir, name)) {
				p.spellings[key] = append(p.spellings[key], path.Join(dir, name))
			}
			if p.isBare(dir, after) {
				return true
			}
		}
		dir = path.Join(dir, name)
	}
	return false
}

func (p *Policy) isBare(dir string, after View) bool {
	has := func(part string, kinds ...Kind) bool {
		return slices.ContainsFunc(append([]string{path.Join(dir, part)}, p.spellings[Fold(dir)+"/"+part]...), func(rel string) bool {
			kind, _ := after(rel)
			return slices.Contains(kinds, kind)
		})
	}
	// Git asks of objects and refs only that they be executable.
	return has("HEAD", File, Symlink) &&
		(has("commondir", File, Symlink) || has("objects", Dir, File, Symlink) && has("refs", Dir, File, Symlink))
}
