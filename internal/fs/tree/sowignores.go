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

// A stash or a switch of branch may take a .sowignore away, or some of its lines, and leave the files that it hid.
// So the workspace remembers each, and the patterns that it loses go on applying until the user edits it.

var sowIgnoresFormat = durable.Format{Name: "sowignores", Version: 1}

// seenSowIgnore is a directory's .sowignore as it was last read.
type seenSowIgnore struct {
	dir     string
	present bool
	content []byte
	lost    []string
}

// Code implements codec.Value.
func (s *seenSowIgnore) Code(c *codec.Codec) {
	c.String(&s.dir)
	c.Bool(&s.present)
	c.Bytes(&s.content)
	c.Strings(&s.lost)
}

// is takes nil for a file that is not there.
func (s seenSowIgnore) is(content []byte) bool {
	return s.present == (content != nil) && bytes.Equal(s.content, content)
}

// sowIgnores is that memory, for one scan or selection. It is safe for concurrent use.
type sowIgnores struct {
	ctx context.Context
	w   *Workspace
	// atStart spares reading the record for each directory.
	atStart func() (map[string]seenSowIgnore, error)
}

func (w *Workspace) sowIgnores(ctx context.Context) *sowIgnores {
	m := &sowIgnores{ctx: ctx, w: w}
	m.atStart = sync.OnceValues(m.load)
	return m
}

func (m *sowIgnores) path() string { return filepath.Join(m.w.stateDir, "sowignores") }

func (m *sowIgnores) load() (map[string]seenSowIgnore, error) {
	var list []seenSowIgnore
	record, err := sowIgnoresFormat.Read(m.path())
	if err == nil {
		err = codec.Decode(record, codec.Func(func(c *codec.Codec) { codec.Values(c, &list) }))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, durable.ErrDamaged) {
		err = nil
	}
	byDir := make(map[string]seenSowIgnore, len(list))
	for _, seen := range list {
		byDir[seen.dir] = seen
	}
	return byDir, err
}

func (m *sowIgnores) save(byDir map[string]seenSowIgnore) error {
	list := slices.Collect(maps.Values(byDir))
	return sowIgnoresFormat.Write(m.path(), codec.Append(nil, codec.Func(func(c *codec.Codec) { codec.Values(c, &list) })))
}

// lostPatterns takes note of a directory's .sowignore, which is nil if it has none, and returns the patterns that apply besides.
func (m *sowIgnores) lostPatterns(dir string, content []byte) ([]string, error) {
	if byDir, err := m.atStart(); err != nil || byDir[dir].is(content) {
		return byDir[dir].lost, err
	}
	m.w.noting.Lock()
	defer m.w.noting.Unlock()
	byDir, err := m.load()
	before := byDir[dir]
	if err != nil || before.is(content) {
		return before.lost, err
	}
	lost := ignore.LostPatterns(before.lost, before.content, content)
	if len(lost) > 0 && content != nil && !m.mayBeFromGit(dir, content) {
		lost = nil
	}
	if err := m.ctx.Err(); err != nil {
		return nil, err // git may not have answered
	}
	byDir[dir] = seenSowIgnore{dir: dir, present: content != nil, content: content, lost: lost}
	return lost, m.save(byDir)
}

// mayBeFromGit reports a .sowignore that is the version in git's index, or that changed while git was at work.
func (m *sowIgnores) mayBeFromGit(dir string, content []byte) bool {
	file, err := filepath.EvalSymlinks(filepath.Join(m.w.Root.Path, dir, sowIgnore))
	if err != nil {
		return true // it has gone again
	}
	repo, ok := gitcmd.Find(filepath.Dir(file))
	if !ok {
		return false
	}
	// The lock comes first, since git renames it to the index.
	if _, err := os.Lstat(filepath.Join(repo.GitDir, "index.lock")); err == nil {
		return true
	}
	staged, err := gitcmd.Output(m.ctx, filepath.Dir(file), "cat-file", "blob", ":0:./"+filepath.Base(file))
	return err == nil && (bytes.Equal(content, staged) || bytes.Equal(content, withCRLF(staged)))
}

// HiddenByLostPatterns returns the paths of a scan that such patterns leave out, by the .sowignore that lost them.
func (s *Selection) HiddenByLostPatterns(scanned *manifest.Node) map[string][]string {
	hidden := map[string][]string{}
	// The scan may have added to the record since the selection read it.
	byDir, _ := s.sowIgnores.load()
	if !slices.ContainsFunc(slices.Collect(maps.Values(byDir)), func(seen seenSowIgnore) bool { return len(seen.lost) > 0 }) {
		return hidden
	}
	for path := range scanned.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque && n.Why == manifest.Excluded }) {
		info, err := os.Lstat(filepath.Join(s.w.Root.Path, path))
		if why := s.Why(path, err == nil && info.IsDir()); why.Lost {
			hidden[why.Source] = append(hidden[why.Source], path)
		}
	}
	return hidden
}
