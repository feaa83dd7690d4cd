package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

const (
	gitIgnore = ".gitignore"
	sowIgnore = ".sowignore"
	gitDir    = ".git"
)

// IsRuleFile reports whether an entry of that name bears on what its directory selects.
func IsRuleFile(name string) bool { return name == gitIgnore || name == sowIgnore || name == gitDir }

// ruleFiles reads what decides the selection in dir. has spares it the search for names that are not there.
func ruleFiles(dir rootfs.Dir, has func(name string) bool) (ignore.Files, error) {
	read := func(name string) ([]byte, error) {
		if !has(name) {
			return nil, nil
		}
		data, err := dir.ReadFile(name, ignore.MaxFileSize+1)
		if rootfs.Missing(err) {
			return nil, nil
		}
		return data, err
	}
	git, gitErr := read(gitIgnore)
	sow, sowErr := read(sowIgnore)
	return ignore.Files{GitIgnore: git, SowIgnore: sow, HasGit: has(gitDir)}, errors.Join(gitErr, sowErr)
}

// Selection answers for single paths, which need not exist, as a scan would. It serves one goroutine.
type Selection struct {
	w     *Workspace
	rules *ignore.Rules
	dirs  map[string]*ignore.Dir
	err   error
}

// Selection reads the rules as they are now. ctx must outlive it.
func (w *Workspace) Selection(ctx context.Context, options ignore.Options) (*Selection, error) {
	options.OnDemand = w.watcher != nil
	rules, err := ignore.Open(ctx, w.Root.Path, options)
	return &Selection{w: w, rules: rules, dirs: map[string]*ignore.Dir{}}, err
}

// Err reports why the answers so far cannot be trusted, if they cannot.
func (s *Selection) Err() error { return errors.Join(s.err, s.rules.Err()) }

// Inherited returns the rules from outside the tree, for the other end to apply.
func (s *Selection) Inherited() []string { return s.rules.Inherited() }

// Why returns the verdict on a path, and the rule behind it.
func (s *Selection) Why(path string, isDir bool) ignore.Reason {
	if Reserved(path) {
		return ignore.Reason{Verdict: ignore.Reserved}
	}
	dir, name := manifest.Split(path)
	return s.dir(dir).Why(name, isDir)
}

// Selects reports whether a path is carried.
func (s *Selection) Selects(path string, isDir bool) bool {
	if Reserved(path) {
		return false
	}
	dir, name := manifest.Split(path)
	verdict := s.dir(dir).Decide(name, isDir)
	return verdict == ignore.Selected || verdict == ignore.Partial
}

func (s *Selection) dir(path string) *ignore.Dir {
	if rules, ok := s.dirs[path]; ok {
		return rules
	}
	var files ignore.Files
	if s.rules.ReadsFiles() {
		cursor := s.w.Root.Cursor()
		dir, err := cursor.Enter(path)
		if err == nil {
			files, err = ruleFiles(dir, func(name string) bool {
				_, err := dir.Lstat(name)
				return err == nil
			})
		}
		cursor.Close()
		// A directory that cannot be read cannot be scanned or written either, and is named there.
		if err != nil && !rootfs.Missing(err) && !errors.Is(err, fs.ErrPermission) {
			s.err = fmt.Errorf("%s: %w", path, err)
		}
	}
	if parent, name := manifest.Split(path); path == "" {
		s.dirs[path] = s.rules.Root(files)
	} else {
		s.dirs[path] = s.dir(parent).Enter(name, files)
	}
	return s.dirs[path]
}

// Reserved reports whether path is, or lies in, a .git or one of sow's own names.
func Reserved(path string) bool {
	for path != "" {
		var name string
		if path, name = manifest.Split(path); ignore.IsReserved(name) {
			return true
		}
	}
	return false
}
