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

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

var (
	snapshotFormat = durable.Format{Name: "baseline", Version: 1}
	logFormat      = durable.Format{Name: "journal", Version: 1}
)

// A new snapshot is worth so many records of journal, or so many bytes of them if that is a quarter of the old one.
const snapshotRecords, snapshotBytes = 1000, 256 << 10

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
	// Root is the hash of the baseline by then.
	Root manifest.Hash
	// Passed are the generations of interrupted operations, which this record settles.
	Passed []Generation
	// Changes are sorted, and hold the baseline's own old entries, so they can be taken back.
	Changes []manifest.Change
}

func (r *Record) covers(g Generation) bool { return r.Generation == g || slices.Contains(r.Passed, g) }

func (r *Record) codeOutcome(c *codec.Codec) {
	r.Generation.Code(c)
	c.Hash(&r.Root)
}

// Code implements codec.Value.
func (r *Record) Code(c *codec.Codec) {
	r.codeOutcome(c)
	codec.Values(c, &r.Passed)
	c.Changes(&r.Changes)
	byPath := func(a, b manifest.Change) int { return manifest.ComparePaths(a.Path, b.Path) }
	c.Require(!c.Decoding() || slices.IsSortedFunc(r.Changes, byPath))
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
	// uncovered counts the records after that.
	uncovered int
	// snapshot identifies the file that was loaded, or is nil if there was none.
	snapshot fs.FileInfo
}

// Known returns the tree with a root hash if that is at hand, which spares reading it and a second copy in memory, or else nil.
type Known func(root manifest.Hash) *manifest.Node

// Open reads the baseline in dir, which is empty if nothing is there. It keeps all history. known may be nil.
func Open(dir string, known Known) (*Journal, error) { return (&Journal{dir: dir}).open(known) }

// OpenCache is [Open] for a copy: it does not wait for the disk, and keeps no history.
func OpenCache(dir string, known Known) (*Journal, error) {
	return (&Journal{dir: dir, cache: true}).open(known)
}

func (j *Journal) open(known Known) (*Journal, error) {
	if known != nil {
		if root, ok := j.skim(); ok {
			j.Tree = known(root)
		}
	}
	return j, j.Refresh()
}

// skim reads all that says how the baseline stands but its entries, and returns its root hash. It leaves any trouble to a full reading.
func (j *Journal) skim() (root manifest.Hash, ok bool) {
	info, _ := os.Stat(j.snapshotPath())
	j.reset(info)
	var last Record
	if info != nil {
		head, err := snapshotFormat.ReadHead(j.snapshotPath())
		if err != nil || codec.Decode(head, j.head(&last)) != nil {
			return root, false
		}
	}
	j.log.End = j.covered
	records, err := j.log.Read()
	if len(records) > 0 {
		_, err = codec.DecodePrefix(records[len(records)-1], codec.Func(last.codeOutcome))
	}
	j.Generation, j.uncovered = last.Generation, len(records)
	return last.Root, err == nil && !last.Root.IsZero()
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
	j.uncovered += len(records)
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

// reset forgets all that was read, before the snapshot that info describes is.
func (j *Journal) reset(info fs.FileInfo) {
	j.Generation, j.covered, j.uncovered, j.snapshot = Generation{}, 0, 0, info
	j.log = durable.Log{Format: logFormat, Path: filepath.Join(j.dir, "journal")}
}

// load reads the snapshot. Without a sound one, the whole log is replayed.
func (j *Journal) load(info fs.FileInfo) error {
	j.reset(info)
	j.Tree = manifest.Empty()
	records, err := (&durable.Log{Format: snapshotFormat, Path: j.snapshotPath()}).Read()
	if err != nil || len(records) < 2 {
		return err
	}
	var last Record
	if err = codec.Decode(records[0], j.head(&last)); err == nil {
		j.Tree, err = manifest.DecodeTree(records[1])
	}
	j.Generation, j.log.End = last.Generation, j.covered
	return err
}

// head is a snapshot's first record: how much of the log it covers, and the outcome of the last record in that.
func (j *Journal) head(last *Record) codec.Func {
	return func(c *codec.Codec) {
		codec.Uint(c, &j.covered)
		last.codeOutcome(c)
	}
}

func (j *Journal) restart() error {
	if !j.cache {
		whole := Record{Generation: j.Generation, Root: j.Tree.Hash, Changes: manifest.Diff(nil, j.Tree)}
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
	record.Root = tree.Hash
	if err := j.log.Append(codec.Append(nil, &record), !j.cache); err != nil {
		return err
	}
	j.Tree, j.Generation = tree, record.Generation
	j.uncovered++
	if !j.snapshotDue() {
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

func (j *Journal) snapshotDue() bool {
	enough := int64(snapshotBytes)
	if j.snapshot != nil {
		enough = max(enough, j.snapshot.Size()/4)
	}
	return j.uncovered >= snapshotRecords || j.log.End-j.covered >= enough
}

// Snapshot writes the whole baseline, which then no longer depends on the log.
func (j *Journal) Snapshot() error {
	write := snapshotFormat.Write
	if j.cache {
		write = snapshotFormat.WriteCache
	}
	j.covered, j.uncovered = j.log.End, 0
	head := codec.Append(nil, j.head(&Record{Generation: j.Generation, Root: j.Tree.Hash}))
	if err := write(j.snapshotPath(), head, manifest.AppendTree(nil, j.Tree, false)); err != nil {
		return err
	}
	j.snapshot, _ = os.Stat(j.snapshotPath())
	return nil
}
