package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// Selection answers for single paths, which need not exist, as a scan would. It serves one goroutine.
type Selection struct {
	// Base is the link's baseline, or nil. A directory that is marked there as built for one machine
	// stays so after it is removed here. It must be set before the first question.
	Base *manifest.Node
	// Incoming passes over lost patterns, which only keep files at home. It too must be set first.
	Incoming bool

	w        *Workspace
	rules    *ignore.Rules
	patterns *patternMemory
	dirs     map[string]*ignore.Dir
	err      error
	// skipped has the directories whose .gitignore is not read.
	skipped map[string]bool
}

// Selection reads the rules as they are now. ctx must outlive it.
func (w *Workspace) Selection(ctx context.Context, options ignore.Options) (*Selection, error) {
	options.OnDemand = w.watcher != nil
	rules, err := ignore.Open(ctx, w.Root.Path, options)
	return &Selection{w: w, rules: rules, patterns: w.patternMemory(ctx), dirs: map[string]*ignore.Dir{}}, err
}

// WithoutGitIgnores returns the selection as it would be if some directories had no .gitignore.
func (s *Selection) WithoutGitIgnores(dirs map[string]bool) *Selection {
	return &Selection{Base: s.Base, Incoming: s.Incoming, w: s.w, rules: s.rules, patterns: s.patterns, dirs: map[string]*ignore.Dir{}, skipped: dirs}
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
	if isDir {
		if reason, ok := s.dir(path).Revised(); ok {
			return reason
		}
	}
	dir, name := manifest.Split(path)
	return s.dir(dir).Why(name, isDir)
}

// Selects reports whether a path is carried. Of a secret, that may be only the committed version.
func (s *Selection) Selects(path string, isDir bool) bool {
	return s.Why(path, isDir).Verdict.Carried()
}

// files reads the rule files of a directory, which need not exist.
func (s *Selection) files(path string) ignore.Files {
	cursor := s.w.Root.Cursor()
	defer cursor.Close()
	var files ignore.Files
	dir, err := cursor.Enter(path)
	if err == nil {
		has := func(name string) bool {
			_, err := dir.Lstat(name)
			return err == nil
		}
		files, err = ruleDir{Dir: dir, root: s.w.Root.Path, path: path, has: has}.files(s.rules, s.patterns)
	}
	if s.Incoming {
		files.Lost = nil
	}
	switch {
	case fault.Is(err, ignore.CodeBadIgnoreFile):
		s.err = err
	case rootfs.Missing(err) && s.rules.ReadsFiles():
		files.Marker = markerIn(s.Base.Find(path))
	case err != nil && !rootfs.Missing(err) && !errors.Is(err, fs.ErrPermission):
		// A directory that may not be read cannot be scanned or written either, and is named there.
		s.err = fmt.Errorf("%s: %w", path, err)
	}
	return files
}

func markerIn(dir *manifest.Node) string {
	for _, name := range ignore.Markers {
		if dir.Child(name) != nil {
			return name
		}
	}
	return ""
}

func (s *Selection) dir(path string) *ignore.Dir {
	if rules, ok := s.dirs[path]; ok {
		return rules
	}
	files := s.files(path)
	if s.skipped[path] {
		files.GitIgnore = nil
	}
	if parent, name := manifest.Split(path); path == "" {
		s.dirs[path] = s.rules.Root(files)
	} else {
		s.dirs[path] = s.dir(parent).Enter(name, files)
	}
	return s.dirs[path]
}

// IsStaging reports whether path names a file that sow stages in a selected directory. A `git add -A` during a
// transfer may put one in a commit. That must not hold the commit up, although no such file is ever carried.
func (s *Selection) IsStaging(path string) bool {
	dir, name := manifest.Split(path)
	return strings.HasPrefix(name, tempPrefix) && (dir == "" || s.Selects(dir, true))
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
