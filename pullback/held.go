package pullback

import (
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

// held returns why each of the changes that must wait for the user's word does. They must have been surveyed, and their content previewed.
func (p *puller) held(changes []manifest.Change) map[string]string {
	reasons := map[string]string{}
	before := remembered(p.onDisk)
	after, moved := changedBy(changes, before), p.movedGitIgnores(changes)
	for i, c := range changes {
		in := hold.Incoming{Path: c.Path, Kind: holdKinds[c.New.Kind], Target: c.New.Target}
		reason, held := p.policy.Check(in, after)
		if !held && c.New.Kind == manifest.Symlink {
			// The changes that it leads through may yet be left out.
			reason, held = p.policy.Check(in, changedBy(changes[i:i+1], before))
		}
		if !held && hold.IsGitIgnore(c.Path) && !moved[c.Path] && p.widens(c) {
			reason, held = "it could make sow send files that are ignored now", true
		}
		if held {
			reasons[c.Path] = reason
		}
	}
	return reasons
}

// widens reports whether a change to a .gitignore does more than add lines. What cannot be read does.
func (p *puller) widens(c manifest.Change) bool {
	if c.Old.Kind == manifest.Symlink || c.New.Kind == manifest.Symlink || max(c.Old.Size, c.New.Size) > ignore.MaxFileSize {
		return true
	}
	var before, after []byte
	ok := true
	if c.Old.Kind == manifest.File {
		before, ok = p.baseContent(c.Path, c.Old)
	}
	if ok && c.New.Kind == manifest.File {
		after, ok = p.previews.content(c.New)
	}
	return !ok || hold.GitIgnoreWidens(before, after)
}

// baseContent returns the baseline's version of a small file: from the workspace if it is still there, or else from the store.
func (p *puller) baseContent(path string, version manifest.Entry) ([]byte, bool) {
	if content, ok := p.Host.Tree.Content(path, version); ok {
		return content, true
	}
	return p.storedBase(version)
}

var holdKinds = [...]hold.Kind{
	manifest.Absent: hold.Absent, manifest.File: hold.File, manifest.Dir: hold.Dir, manifest.Symlink: hold.Symlink, manifest.Opaque: hold.File,
}

// onDisk is the view of the workspace as it is.
func (p *puller) onDisk(path string) (hold.Kind, string) {
	cursor := p.Host.Tree.Root.Cursor()
	defer cursor.Close()
	dir, name, err := cursor.Parent(path)
	if err != nil || !manifest.ValidPath(path) {
		return hold.Absent, ""
	}
	info, _ := dir.Lstat(name)
	target := ""
	if info.Kind == manifest.Symlink {
		target, _ = dir.Readlink(name)
	}
	return holdKinds[info.Kind], target
}

func (p *puller) absent(path string) bool {
	kind, _ := p.onDisk(path)
	return kind == hold.Absent
}

// remembered returns a view that asks disk once about a path, and never below what is no directory.
func remembered(disk hold.View) hold.View {
	type sight struct {
		kind   hold.Kind
		target string
	}
	seen := map[string]sight{"": {kind: hold.Dir}}
	var view hold.View
	view = func(path string) (hold.Kind, string) {
		s, known := seen[path]
		if !known {
			parent, _ := manifest.Split(path)
			if above, _ := view(parent); above != hold.Dir {
				return hold.Absent, ""
			}
			s.kind, s.target = disk(path)
			seen[path] = s
		}
		return s.kind, s.target
	}
	return view
}

// changedBy returns the view that sorted changes would leave of another.
func changedBy(changes []manifest.Change, before hold.View) hold.View {
	return func(path string) (hold.Kind, string) {
		if i, ok := manifest.Search(changes, path); ok {
			return holdKinds[changes[i].New.Kind], changes[i].New.Target
		}
		return before(path)
	}
}
