package gitcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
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
		config, configErr := repo.Config(ctx)
		drivers, err := repo.Attributes(ctx, paths[repo], "merge")
		if err := cmp.Or(configErr, err); err != nil {
			return nil, err
		}
		for i, file := range files {
			driver := drivers[i]
			if driver == "unspecified" {
				driver = config.last("merge.default")
			}
			byLine[file] = driver == "" || driver == "set" || driver == "text"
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

// Attributes runs `git check-attr` with args, which name attributes. It returns their values for each of paths in turn.
func (r Repo) Attributes(ctx context.Context, paths []string, args ...string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	cmd := Command(ctx, r.Top, append([]string{"check-attr", "-z", "--stdin"}, args...)...)
	cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00") + "\x00")
	cmd.Env = append(cmd.Env, "GIT_FLUSH=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=")
	out, err := output(ctx, cmd)
	if err != nil {
		return nil, err
	}
	var values []string
	// Each answer is the path, the attribute and its value.
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 3; fields = fields[3:] {
		values = append(values, fields[2])
	}
	if len(values) == 0 || len(values)%len(paths) != 0 {
		return nil, fmt.Errorf("git check-attr gave %d answers for %d files", len(values), len(paths))
	}
	return values, nil
}
