package gitcmd

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MergesByLine reports whether git would merge the file at an absolute path line by line, as
// `git merge-file` does. It is false if the file's attributes forbid that, or name another driver.
// Outside a repository it is true.
func MergesByLine(ctx context.Context, file string) (bool, error) {
	// The file may be one whose directories are still to be made.
	dir := filepath.Dir(file)
	for info, err := os.Stat(dir); (err != nil || !info.IsDir()) && dir != filepath.Dir(dir); info, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	repo, ok := Find(dir)
	if !ok {
		return true, nil
	}
	config, err := repo.Config(ctx)
	if err != nil {
		return false, err
	}
	out, err := Output(ctx, dir, "check-attr", "-z", "merge", "--", strings.TrimPrefix(file, dir+"/"))
	if err != nil {
		return false, err
	}
	// The answer is the path, the attribute and its value.
	fields := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	driver := fields[len(fields)-1]
	if driver == "unspecified" {
		driver = config.last("merge.default")
	}
	return slices.Contains([]string{"", "set", "text"}, driver), nil
}
