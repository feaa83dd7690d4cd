package ignore

import (
	"path/filepath"
	"strings"
)

// Literal returns the pattern that matches exactly one path below the root.
func Literal(path string) string {
	var pattern strings.Builder
	pattern.WriteByte('/')
	for i := range len(path) {
		switch b := path[i]; {
		case b == '\n' || b == '\r':
			pattern.WriteByte('?') // A pattern is one line.
		case strings.IndexByte(`\*?[ `, b) >= 0:
			pattern.WriteString(`\` + string(b))
		default:
			pattern.WriteByte(b)
		}
	}
	return pattern.String()
}

// Inside returns the [Literal] for an absolute path, as a list that is empty unless the path is below root.
func Inside(root, path string) []string {
	if resolved, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(resolved, filepath.Base(path))
	}
	if rel, err := filepath.Rel(root, path); err == nil && rel != "." && filepath.IsLocal(rel) {
		return []string{Literal(rel)}
	}
	return nil
}
