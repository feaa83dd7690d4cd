package gitcmd

import (
	"context"
	"path/filepath"
	"strings"
)

var indexes memo[[]string]

// Tracked returns the paths in the index, relative to the top and sorted as
// bytes. The slice is shared: do not change it.
func (r Repo) Tracked(ctx context.Context) ([]string, error) {
	return indexes.get(r.GitDir, func() ([]string, []string, error) {
		out, err := Output(ctx, r.Top, "ls-files", "-z", "--cached")
		paths := strings.Split(string(out), "\x00")
		return paths[:len(paths)-1], []string{filepath.Join(r.GitDir, "index")}, err
	})
}
