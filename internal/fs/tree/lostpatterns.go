package tree

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// A stash or a switch of branch may take away a .sowignore or a sow.toml, or some of its patterns, and leave the files
// that they hid. So the workspace remembers each such file, and the patterns that git may have taken from it still keep files at home.

var patternsFormat = durable.Format{Name: "patterns", Version: 1}

// patternFile is a file of patterns as it was last read.
type patternFile struct {
	// path is absolute, or relative to the root.
	path string
	// version is the hash of its content, and zero if it is gone.
	version manifest.Hash
	// root is the workspace's time of birth. Another directory at its path starts afresh.
	root           int64
	patterns, lost []string
}

// Code implements codec.Value.
func (f *patternFile) Code(c *codec.Codec) {
	c.String(&f.path)
	c.Hash(&f.version)
	c.Int(&f.root)
	c.Strings(&f.patterns)
	c.Strings(&f.lost)
}

func (f patternFile) same(other patternFile) bool {
	return f.version == other.version && slices.Equal(f.patterns, other.patterns)
}

// patternMemory has those files, for one scan or selection. It is safe for concurrent use.
type patternMemory struct {
	ctx context.Context
	w   *Workspace
	// atStart spares reading the record for each directory.
	atStart func() (map[string]patternFile, error)
}

func (w *Workspace) patternMemory(ctx context.Context) *patternMemory {
	m := &patternMemory{ctx: ctx, w: w}
	m.atStart = sync.OnceValues(m.load)
	return m
}

// NotePatterns takes note of the patterns that a file other than a .sowignore has now. They start at the root.
func (w *Workspace) NotePatterns(ctx context.Context, file string, patterns []string) error {
	content, err := os.ReadFile(w.absolute(file))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		_, err = w.patternMemory(ctx).note(file, content, patterns)
	}
	return err
}

// ForgetLostPatterns ends the patterns that have been found lost so far.
func (w *Workspace) ForgetLostPatterns(ctx context.Context) error {
	w.noting.Lock()
	defer w.noting.Unlock()
	m := w.patternMemory(ctx)
	files, err := m.load()
	if err != nil || !anyLost(files) {
		return err
	}
	for path, f := range files {
		f.lost = nil
		files[path] = f
	}
	return m.save(files)
}

func anyLost(files map[string]patternFile) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(files)), func(f patternFile) bool { return len(f.lost) > 0 })
}

func (w *Workspace) absolute(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(w.Root.Path, file)
}

func (m *patternMemory) path() string { return filepath.Join(m.w.stateDir, "patterns") }

func (m *patternMemory) load() (map[string]patternFile, error) {
	var list []patternFile
	record, err := patternsFormat.Read(m.path())
	if err == nil {
		err = codec.Decode(record, codec.Func(func(c *codec.Codec) { codec.Values(c, &list) }))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, durable.ErrDamaged) {
		err = nil
	}
	files := make(map[string]patternFile, len(list))
	for _, f := range list {
		if f.root == m.w.Root.Birth() {
			files[f.path] = f
		}
	}
	return files, err
}

func (m *patternMemory) save(files map[string]patternFile) error {
	list := slices.Collect(maps.Values(files))
	return patternsFormat.Write(m.path(), codec.Append(nil, codec.Func(func(c *codec.Codec) { codec.Values(c, &list) })))
}

// lostIn takes note of a directory's .sowignore, which is nil if it has none, and returns the lost patterns that start there.
func (m *patternMemory) lostIn(dir string, sowIgnoreContent []byte) (lost map[string][]string, err error) {
	add := func(f patternFile) {
		if len(f.lost) > 0 {
			if lost == nil {
				lost = map[string][]string{}
			}
			lost[f.path] = f.lost
		}
	}
	own, err := m.note(manifest.Join(dir, sowIgnore), sowIgnoreContent, ignore.PatternsOf(sowIgnoreContent))
	add(own)
	if files, _ := m.atStart(); dir == "" {
		for _, f := range files {
			if filepath.Base(f.path) != sowIgnore {
				add(f)
			}
		}
	}
	return lost, err
}

// note brings the record of a file up to date, and returns it. content is nil if the file is gone.
func (m *patternMemory) note(file string, content []byte, patterns []string) (patternFile, error) {
	now := patternFile{path: file, patterns: patterns}
	if content != nil {
		now.version = manifest.Sum(content)
	}
	if files, err := m.atStart(); err != nil || files[file].same(now) {
		return files[file], err
	}
	m.w.noting.Lock()
	defer m.w.noting.Unlock()
	files, err := m.load()
	before := files[file]
	if err != nil || before.same(now) {
		return before, err
	}
	now.root, now.lost = m.w.Root.Birth(), ignore.LostPatterns(before.lost, patterns)
	if taken := ignore.LostPatterns(before.patterns, patterns); taken != nil && m.mayBeFromGit(m.w.absolute(file), content) {
		now.lost = append(now.lost, taken...)
	}
	if err := m.ctx.Err(); err != nil {
		return before, err // git may not have answered
	}
	files[file] = now
	return now, m.save(files)
}

// mayBeFromGit reports a file in a checkout that is gone, is the version in git's index, or changed while git was at work.
func (m *patternMemory) mayBeFromGit(file string, content []byte) bool {
	resolved, err := filepath.EvalSymlinks(file)
	gone := content == nil || err != nil
	if !gone {
		file = resolved
	}
	repo, ok := gitcmd.Find(filepath.Dir(file))
	if !ok {
		return false
	}
	// The lock comes first, since git renames it to the index.
	if _, err := os.Lstat(filepath.Join(repo.GitDir, "index.lock")); gone || err == nil {
		return true
	}
	staged, err := gitcmd.Output(m.ctx, filepath.Dir(file), "cat-file", "blob", ":0:./"+filepath.Base(file))
	return err == nil && (bytes.Equal(content, staged) || bytes.Equal(content, withCRLF(staged)))
}

// HiddenByLostPatterns returns the paths of a scan that only such patterns leave out, by the file that lost them.
// It returns nil if no pattern is lost.
func (s *Selection) HiddenByLostPatterns(scanned *manifest.Node) map[string][]string {
	// The scan may have added to the record since the selection read it.
	if files, _ := s.patterns.load(); !anyLost(files) {
		return nil
	}
	hidden := map[string][]string{}
	for path := range scanned.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque && n.Why == manifest.Excluded }) {
		info, err := os.Lstat(s.w.absolute(path))
		if why := s.Why(path, err == nil && info.IsDir()); why.Lost {
			hidden[why.Source] = append(hidden[why.Source], path)
		}
	}
	return hidden
}
