package gitcmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MergeByLine reports, for each file at an absolute path, whether git would merge it line by line, as
// `git merge-file` does. That is false if the file's attributes forbid it, or name another driver.
// Outside a repository it is true.
func MergeByLine(ctx context.Context, files ...string) (map[string]bool, error) {
	byLine := map[string]bool{}
	// For each repository, the files, and their paths in it.
	asked, paths := map[Repo][]string{}, map[Repo][]string{}
	for _, file := range files {
		dir := existingParent(file)
		repo, ok := Find(dir)
		if !ok {
			byLine[file] = true
			continue
		}
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return nil, err
		}
		path := filepath.Join(resolved, strings.TrimPrefix(file, dir))
		asked[repo], paths[repo] = append(asked[repo], file), append(paths[repo], path)
	}
	for repo, files := range asked {
		drivers, err := repo.mergeDrivers(ctx, paths[repo])
		if err != nil {
			return nil, err
		}
		for i, file := range files {
			byLine[file] = slices.Contains([]string{"", "set", "text"}, drivers[i])
		}
	}
	return byLine, nil
}

// existingParent allows for a file whose directories are still to be made.
func existingParent(file string) string {
	dir := filepath.Dir(file)
	for info, err := os.Stat(dir); (err != nil || !info.IsDir()) && dir != filepath.Dir(dir); info, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

func (r Repo) mergeDrivers(ctx context.Context, paths []string) ([]string, error) {
	config, err := r.Config(ctx)
	if err != nil {
		return nil, err
	}
	cmd := Command(ctx, r.Top, "check-attr", "-z", "--stdin", "merge")
	cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00") + "\x00")
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git check-attr: %w", err)
	}
	var drivers []string
	// Each answer is the path, the attribute and its value.
	for answer := range slices.Chunk(strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), 3) {
		driver := answer[len(answer)-1]
		if driver == "unspecified" {
			driver = config.last("merge.default")
		}
		drivers = append(drivers, driver)
	}
	if len(drivers) != len(paths) {
		return nil, fmt.Errorf("git check-attr answered for %d of %d files", len(drivers), len(paths))
	}
	return drivers, nil
}
