package gitcmd

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// MergesByLine reports whether git would merge the file at an absolute path line by line, as
// `git merge-file` does. It is false if the file's attributes forbid that, or name another driver.
// Outside a repository it is true.
func MergesByLine(ctx context.Context, file string) (bool, error) {
	repo, ok := Find(filepath.Dir(file))
	if !ok {
		return true, nil
	}
	config, err := repo.Config(ctx)
	if err != nil {
		return false, err
	}
	out, err := Output(ctx, filepath.Dir(file), "check-attr", "-z", "merge", "--", filepath.Base(file))
	if err != nil {
		return false, err
	}
	// The answer is the path, the attribute and its value.
	fields := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	driver := fields[len(fields)-1]
	if driver == "unspecified" {
		driver, _ = config.last("merge.default")
	}
	return slices.Contains([]string{"", "set", "text"}, driver), nil
}
