package seed

import (
	"path/filepath"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/settings"
)

// WorkspacePaths turns local paths, which are absolute or start at dir, into those that
// calls take: relative to the link's workspace. An empty dir is the current one.
func WorkspacePaths(l *Link, dir string, paths []string) ([]string, error) {
	start := realDir(dir)
	relative := make([]string, len(paths))
	for i, path := range paths {
		if filepath.IsAbs(path) {
			path = filepath.Join(settings.RealPath(filepath.Dir(path)), filepath.Base(path))
		} else {
			path = filepath.Join(start, path)
		}
		var err error
		if relative[i], err = filepath.Rel(l.Root(), path); err != nil {
			return nil, fault.From(err)
		}
	}
	return relative, nil
}
