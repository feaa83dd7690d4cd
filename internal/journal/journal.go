// Package journal keeps a link's baseline on disk: a snapshot, and an
// append-only record of how it advanced. Both ends use it; on the remote it is
// only a cache. Callers hold a lock.
package journal

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/codec"
	"github.com/sow/sow/internal/durable"
	"github.com/sow/sow/manifest"
)

var (
	snapshotFormat = durable.Format{Name: "baseline", Version: 1}
	logFormat      = durable.Format{Name: "journal", Version: 1}
)

// snapshotAfter is how many bytes of journal are worth a new snapshot.
const snapshotAfter = 256 << 10

// Generation names one state of a remote. The zero value is that of a remote never seen.
type Generation struct {
	Counter uint64
	Nonce   [8]byte
}

// Next returns a generation after g that has never been used.
func (g Generation) Next() Generation {
	next := Generation{Counter: g.Counter + 1}
	_, _ = rand.Read(next.Nonce[:])
	return next
}

// Code implements codec.Value.
func (g *Generation) Code(c *codec.Codec) {
	codec.Uint(c, &g.Counter)
	c.Fixed(g.Nonce[:])
}

// Record is one advance of the baseline.
type Record struct {
	// Generation is the remote's, once the changes were made.
	Generation Generation
	// Passed are the generations of interrupted operations, which this record settles.
	Passed []Generation
	// Changes are sorted, and hold the baseline's own old entries, so they can be taken back.
	Changes []manifest.Change
}

func (r *Record) covers(g Generation) bool { return r.Generation == g || slices.Contains(r.Passed, g) }

// Code implements codec.Value.
func (r *Record) Code(c *codec.Codec) {
	r.Generation.Code(c)
	codec.Values(c, &r.Passed)
	c.Changes(&r.Changes)
	c.Require(!c.Decoding() || slices.IsSortedFunc(r.Changes, func(a, b manifest.Change) int { return manifest.ComparePaths(a.Path, b.Path) }))
}

// Journal is a baseline.
type Journal struct {
	Tree       *manifest.Node
	Generation Generation

	dir   string
	cache bool
	log   durable.Log
	// covered is how much of the log the snapshot includes.
	covered int64
	// snapshot identifies the file that was loaded, or is nil if there was none.
	snapshot fs.FileInfo
}

// Open reads the baseline in dir, which is empty if nothing is there. It keeps all history.
func Open(dir string) (*Journal, error) {
	j := &Journal{dir: dir}
	return j, j.Refresh()
}

// OpenCache is [Open] for a copy: it does not wait for the disk, and keeps no history.
func OpenCache(dir string) (*Journal, error) {
	j := &Journal{dir: dir, cache: true}
	return j, j.Refresh()
}

// Glance returns the baseline in dir without a lock, and so perhaps an older one, or an empty one.
func Glance(dir string) *manifest.Node {
	j := &Journal{dir: dir}
	if j.load(nil) != nil {
		return manifest.Empty()
	}
	_ = j.replay()
	return j.Tree
}

func (j *Journal) snapshotPath() string { return filepath.Join(j.dir, "baseline") }

// Position grows when, and only when, the baseline advances.
func (j *Journal) Position() int64 { return j.log.Size() }

// Refresh catches up with what other processes wrote.
func (j *Journal) Refresh() error {
	info, _ := os.Stat(j.snapshotPath())
	if j.Tree == nil || !sameFile(info, j.snapshot) {
		if err := j.load(info); err != nil {
			return err
		}
	}
	err := j.replay()
	if errors.Is(err, durable.ErrShort) {
		// The history is lost, and the baseline is not: start the log again from here.
		j.log.End = 0
		return j.restart()
	}
	return err
}

func (j *Journal) replay() error {
	records, err := read(&j.log)
	for _, r := range records {
		j.Tree, j.Generation = manifest.Apply(j.Tree, r.Changes), r.Generation
	}
	return err
}

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime())
}

// load reads the snapshot. Without a sound one, the whole log is replayed.
func (j *Journal) load(info fs.FileInfo) error {
	j.Tree, j.Generation, j.covered, j.snapshot = manifest.Empty(), Generation{}, 0, info
	j.log = durable.Log{Format: logFormat, Path: filepath.Join(j.dir, "journal")}
	data, err := snapshotFormat.Read(j.snapshotPath())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, durable.ErrDamaged) {
		return nil
	}
	if err == nil {
		data, err = codec.DecodePrefix(data, codec.Func(j.codeHeader))
	}
	if err == nil {
		j.Tree, err = manifest.DecodeTree(data)
	}
	j.log.End = j.covered
	return err
}

func (j *Journal) codeHeader(c *codec.Codec) {
	codec.Uint(c, &j.covered)
	j.Generation.Code(c)
}

func (j *Journal) restart() error {
	if !j.cache {
		whole := Record{Generation: j.Generation, Changes: manifest.Diff(nil, j.Tree)}
		if err := j.log.Append(codec.Append(nil, &whole), true); err != nil {
			return err
		}
	} else if err := os.Remove(j.log.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.Snapshot()
}

func read(log *durable.Log) ([]Record, error) {
	raw, err := log.Read()
	records := make([]Record, len(raw))
	for i := 0; i < len(raw) && err == nil; i++ {
		err = codec.Decode(raw[i], &records[i])
	}
	if err != nil {
		return nil, err
	}
	return records, nil
}

// Advance makes tree the baseline, at the given generation.
func (j *Journal) Advance(generation Generation, tree *manifest.Node) error {
	if j.cache && len(j.Tree.Children) == 0 {
		j.Tree, j.Generation, j.log.End = tree, generation, 0
		return j.restart()
	}
	return j.AdvanceBy(Record{Generation: generation, Changes: manifest.Diff(j.Tree, tree)}, tree)
}

// AdvanceBy is [Journal.Advance] for a caller who has the changes that lead to tree.
func (j *Journal) AdvanceBy(record Record, tree *manifest.Node) error {
	if err := j.log.Append(codec.Append(nil, &record), !j.cache); err != nil {
		return err
	}
	j.Tree, j.Generation = tree, record.Generation
	if j.log.End-j.covered < snapshotAfter {
		return nil
	}
	if j.cache {
		j.log.End = 0
		return j.restart()
	}
	// The log alone is enough, so a snapshot that does not fit is no failure.
	_ = j.Snapshot()
	return nil
}

// Snapshot writes the whole baseline, which then no longer depends on the log.
func (j *Journal) Snapshot() error {
	write := snapshotFormat.Write
	if j.cache {
		write = snapshotFormat.WriteCache
	}
	j.covered = j.log.End
	if err := write(j.snapshotPath(), manifest.AppendTree(codec.Append(nil, codec.Func(j.codeHeader)), j.Tree, false)); err != nil {
		return err
	}
	j.snapshot, _ = os.Stat(j.snapshotPath())
	return nil
}
