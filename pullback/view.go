package pullback

import (
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/manifest"
)

var holdKinds = [...]hold.Kind{manifest.Absent: hold.Absent, manifest.File: hold.File, manifest.Dir: hold.Dir, manifest.Symlink: hold.Symlink, manifest.Opaque: hold.File}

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
