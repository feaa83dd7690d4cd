// Package undo keeps a link's log of operations, and for those that changed
// the host, all that they replaced or removed. Callers hold the workspace's lock.
package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Operations are kept for Retention, and the newest KeptAlways that can be undone however old they are.
const (
	Retention  = 30 * 24 * time.Hour
	KeptAlways = 10
)

var logFormat = durable.Format{Name: "operations", Version: 1}

// Operation is one command that changed something.
type Operation struct {
	// ID is the time when it began, in nanoseconds.
	ID int64
	// Kind is "seed", "push", "pull", "resolve" or "undo".
	Kind   string
	Counts link.Counts
	// Writes are its changes to local paths, and Perms the modes that their old versions had.
	Writes []manifest.Change
	Perms  []uint16
	// Baseline has its changes to the baseline.
	Baseline []manifest.Change
	// Saved has, as New, the remote versions that it kept without writing them.
	Saved  []manifest.Change
	Git    gitsync.Undo
	Undone bool
}

// Code implements codec.Value.
func (o *Operation) Code(c *codec.Codec) {
	c.Int(&o.ID)
	c.String(&o.Kind)
	for _, count := range []*int{&o.Counts.Added, &o.Counts.Modified, &o.Counts.Deleted, &o.Counts.Merged} {
		codec.Uint(c, count)
	}
	codec.Uint(c, &o.Counts.Bytes)
	c.Changes(&o.Writes)
	codec.Slice(c, &o.Perms, func(perm *uint16) { codec.Uint(c, perm) })
	c.Changes(&o.Baseline)
	c.Changes(&o.Saved)
	o.Git.Code(c)
	c.Bool(&o.Undone)
	c.Require(len(o.Perms) == len(o.Writes))
}

// Undoable reports whether undo would take the operation back.
func (o *Operation) Undoable() bool {
	return !o.Undone && o.Kind != "undo" && o.changedHost()
}

func (o *Operation) changedHost() bool {
	return len(o.Writes) > 0 || o.Kind == "resolve" && len(o.Baseline) > 0 || !o.Git.Empty()
}

// Kept returns, as New, the versions of files whose content the operation keeps.
func (o *Operation) Kept() []manifest.Change {
	kept := slices.Clone(o.Saved)
	for _, c := range o.Writes {
		if c.Reverse().NeedsContent() {
			kept = append(kept, c.Reverse())
		}
	}
	return kept
}

// Log is a link's operations. A later record of an operation replaces the earlier.
type Log struct {
	dir string
	log durable.Log
	// file identifies the log that was read, which a trim replaces.
	file   fs.FileInfo
	oldest int64
	newest int64
}

// Open returns the log of the link whose state is in linkDir, without touching the disk.
func Open(linkDir string) *Log {
	dir := filepath.Join(linkDir, "undo")
	return &Log{dir: dir, log: durable.Log{Format: logFormat, Path: filepath.Join(dir, "operations"), Salvage: true}}
}

// Dir returns the directory that holds the log and the saved files.
func (l *Log) Dir() string { return l.dir }

// catchUp finds the end of the log.
func (l *Log) catchUp() error {
	info, _ := os.Stat(l.log.Path)
	if l.file == nil || info == nil || !os.SameFile(info, l.file) || info.Size() < l.log.End {
		l.log.End, l.oldest = 0, 0
	}
	l.file = info
	records, err := l.log.Read()
	for _, record := range records {
		var id int64
		_, _ = codec.DecodePrefix(record, codec.Func(func(c *codec.Codec) { c.Int(&id) }))
		l.oldest, l.newest = cmp.Or(l.oldest, id), max(l.newest, id)
	}
	return err
}

// Start returns a new operation, which is not stored yet.
func (l *Log) Start(kind string) (*Operation, error) {
	err := l.catchUp()
	// Operations stay in order even if the clock goes back.
	l.newest = max(time.Now().UnixNano(), l.newest+1)
	return &Operation{ID: l.newest, Kind: kind}, err
}

// Put stores an operation.
func (l *Log) Put(o *Operation, flush bool) error {
	if err := l.catchUp(); err != nil {
		return err
	}
	return l.log.Append(codec.Append(nil, o), flush)
}

// All returns the operations that changed something, oldest first.
func (l *Log) All() ([]*Operation, error) {
	records, err := (&durable.Log{Format: logFormat, Path: l.log.Path, Salvage: true}).Read()
	var all []*Operation
	position := map[int64]int{}
	for i := 0; i < len(records) && err == nil; i++ {
		o := new(Operation)
		err = codec.Decode(records[i], o)
		if at, ok := position[o.ID]; ok {
			all[at] = o
		} else {
			position[o.ID], all = len(all), append(all, o)
		}
	}
	return slices.DeleteFunc(all, func(o *Operation) bool { return o.Counts == link.Counts{} && !o.changedHost() }), err
}

// Bases returns the content that undoing would bring back into the baseline, and that merges would then need.
func (l *Log) Bases() ([]manifest.Hash, error) {
	all, err := l.All()
	var bases []manifest.Hash
	for _, o := range all {
		for _, c := range o.Baseline {
			if o.Undoable() && c.Old.Kind == manifest.File {
				bases = append(bases, c.Old.Hash)
			}
		}
	}
	return bases, err
}

// fileName depends on the path too: two paths with one content must not share a hard link, which one of them may go on to change.
func fileName(id int64, version manifest.Change) string {
	return fmt.Sprintf("%d-%.32s", id, manifest.Sum(append(version.New.Hash[:], version.Path...)))
}

// File returns where an operation keeps one of the versions in [Operation.Kept].
func (l *Log) File(o *Operation, version manifest.Change) string {
	return filepath.Join(l.dir, fileName(o.ID, version))
}

// Narrow cuts an operation down to those of its changes that were made, stores it again, and drops the files of the rest.
func (l *Log) Narrow(o *Operation, writes, baseline []manifest.Change) error {
	perms := make([]uint16, len(writes))
	for i, c := range writes {
		at, _ := manifest.Search(o.Writes, c.Path)
		perms[i] = o.Perms[at]
	}
	o.Writes, o.Perms, o.Baseline = writes, perms, baseline
	if !o.changedHost() {
		o.Saved, o.Counts = nil, link.Counts{}
	}
	if err := l.Put(o, true); err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, version := range o.Kept() {
		needed[fileName(o.ID, version)] = true
	}
	return l.removeFiles(func(id int64, name string) bool { return id == o.ID && !needed[name] })
}

// Discard drops the files of an operation that was never stored.
func (l *Log) Discard(id int64) error {
	return l.removeFiles(func(of int64, _ string) bool { return of == id })
}

// Expire trims the log to the retention, when enough has passed it to be worth the work.
func (l *Log) Expire() error {
	const slack = 24 * time.Hour
	if l.oldest == 0 || time.Since(time.Unix(0, l.oldest)) < Retention+slack {
		return nil
	}
	return l.Trim(time.Now().Add(-Retention), KeptAlways)
}

// Trim drops the operations from before cutoff, and their files, but for the newest keep that can be undone.
func (l *Log) Trim(cutoff time.Time, keep int) error {
	all, err := l.All()
	if err != nil {
		return err
	}
	kept := map[int64]bool{}
	for _, o := range slices.Backward(all) {
		if o.Undoable() {
			keep--
		}
		if o.ID >= cutoff.UnixNano() || o.Undoable() && keep >= 0 {
			kept[o.ID] = true
		}
	}
	if len(kept) < len(all) {
		if err := l.rewrite(slices.DeleteFunc(all, func(o *Operation) bool { return !kept[o.ID] })); err != nil {
			return err
		}
	}
	// A recent file with no record stays: the record may have been damaged.
	return l.removeFiles(func(id int64, _ string) bool { return !kept[id] && id < cutoff.UnixNano() })
}

func (l *Log) removeFiles(unwanted func(id int64, name string) bool) error {
	files, _ := os.ReadDir(l.dir)
	for _, file := range files {
		prefix, _, _ := strings.Cut(file.Name(), "-")
		if id, err := strconv.ParseInt(prefix, 10, 64); err == nil && unwanted(id, file.Name()) {
			if err := os.Remove(filepath.Join(l.dir, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Log) rewrite(operations []*Operation) error {
	if len(operations) == 0 {
		return os.Remove(l.log.Path)
	}
	next := durable.Log{Format: logFormat, Path: l.log.Path + ".new"}
	var err error
	for i, o := range operations {
		err = errors.Join(err, next.Append(codec.Append(nil, o), i == len(operations)-1))
	}
	if err == nil {
		err = os.Rename(next.Path, l.log.Path)
	}
	if err != nil {
		_ = os.Remove(next.Path)
		return err
	}
	return durable.SyncDir(l.dir)
}
