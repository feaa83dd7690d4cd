// Package undo keeps a link's log of operations, and for those that changed
// the host, all that they replaced or removed. Callers hold the workspace's lock, except
// to start and put an operation that changes only the remote.
package undo

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Operations are kept for Retention, and the newest KeptAlways that can be undone however old they are.
const (
	Retention  = 30 * 24 * time.Hour
	KeptAlways = 10
)

var logFormat = durable.Format{Name: "operations", Version: 2}

// Operation is one command that changed something.
type Operation struct {
	// ID is the time when it began, in nanoseconds.
	ID int64
	// Number counts the link's operations from 1. It is given when the operation is first stored.
	Number int
	// Kind names the command, such as "push" or "pull".
	Kind   string
	Counts link.Counts
	// Writes are its changes to local paths, and Perms the modes that their old versions had.
	Writes []manifest.Change
	Perms  []uint16
	// Baseline has its changes to the baseline.
	Baseline []manifest.Change
	// Renamed has the files among those that the remote renamed with this side's uncommitted work in them.
	Renamed []manifest.Move
	// Saved has, as New, the remote versions that it kept without writing them.
	Saved []manifest.Change
	// Displaced are its changes to remote paths that had a file or a symlink, which the remote keeps.
	Displaced []manifest.Change
	Git       gitsync.Undo
	Undone    bool
}

// codeHead codes what identifies the operation. A record starts with the negated
// number, which tells it from one of version 1, which starts with the ID and has none.
func (o *Operation) codeHead(c *codec.Codec) (numbered bool) {
	first := -int64(o.Number)
	c.Int(&first)
	if first > 0 {
		o.ID = first
		return false
	}
	if c.Decoding() {
		o.Number = int(-first)
		c.Require(o.Number >= 0)
	}
	c.Int(&o.ID)
	return true
}

// Code implements codec.Value.
func (o *Operation) Code(c *codec.Codec) {
	if o.codeHead(c) {
		c.Changes(&o.Displaced)
	}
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
	// A record may end here.
	if !c.Decoding() || c.Remaining() > 0 {
		c.Moves(&o.Renamed)
	}
	c.Require(len(o.Perms) == len(o.Writes))
}

// Undoable reports whether undo would take the operation back.
func (o *Operation) Undoable() bool {
	return !o.Undone && o.Kind != "undo" && o.changedHost()
}

func (o *Operation) changedHost() bool {
	return len(o.Writes) > 0 || o.Kind == "resolve" && len(o.Baseline) > 0 || !o.Git.Empty()
}

// empty reports whether the operation neither changed nor kept anything.
func (o *Operation) empty() bool {
	return o.Counts == link.Counts{} && !o.changedHost() && len(o.Saved) == 0 && len(o.Displaced) == 0
}

// Key returns the name under which a side keeps the new version of c for the operation.
func (o *Operation) Key(c manifest.Change) kept.Key {
	return kept.Key{Operation: o.ID, Path: c.Path, Hash: c.New.Hash}
}

// Kept returns, as New, the versions of files whose content the operation keeps.
func (o *Operation) Kept() []manifest.Change {
	versions := slices.Clone(o.Saved)
	for _, c := range o.Writes {
		if c.Reverse().NeedsContent() {
			versions = append(versions, c.Reverse())
		}
	}
	return versions
}

// Log is a link's operations. A later record of an operation replaces the earlier.
type Log struct {
	// Files holds the versions that they displaced or saved.
	Files kept.Store

	mu  sync.Mutex
	log durable.Log
	// file identifies the log that was read, which a trim replaces.
	file           fs.FileInfo
	oldest, newest int64
	// number is the highest that was given. unnumbered means that the file is of version 1.
	number     int
	unnumbered bool
}

// Open returns the log of the link whose state is in linkDir, without touching the disk.
func Open(linkDir string) *Log {
	dir := filepath.Join(linkDir, "undo")
	return &Log{Files: kept.Store{Dir: dir}, log: durable.Log{Format: logFormat, Path: filepath.Join(dir, "operations"), Salvage: true}}
}

// Dir returns the directory that holds the log and the saved files.
func (l *Log) Dir() string { return l.Files.Dir }

// appending runs work while nobody else writes to the log, once its end has been found.
func (l *Log) appending(work func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	unlock, err := durable.Lock(context.Background(), filepath.Join(l.Dir(), "lock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	if err := l.catchUp(); err != nil {
		return err
	}
	if l.unnumbered {
		if err := l.upgrade(); err != nil {
			return err
		}
	}
	return work()
}

func (l *Log) upgrade() error {
	all, err := l.All()
	if err == nil {
		err = l.rewrite(all)
	}
	if err != nil {
		return err
	}
	return l.catchUp()
}

// catchUp finds the end of the log.
func (l *Log) catchUp() error {
	info, _ := os.Stat(l.log.Path)
	if l.file == nil || info == nil || !os.SameFile(info, l.file) || info.Size() < l.log.End {
		l.log.End, l.oldest, l.unnumbered = 0, 0, false
	}
	l.file = info
	records, err := l.log.Read()
	for _, record := range records {
		var o Operation
		_, _ = codec.DecodePrefix(record, codec.Func(func(c *codec.Codec) { o.codeHead(c) }))
		l.oldest, l.newest = cmp.Or(l.oldest, o.ID), max(l.newest, o.ID)
		l.number, l.unnumbered = max(l.number, o.Number), l.unnumbered || o.Number == 0
	}
	return err
}

// Start returns a new operation, which is not stored yet.
func (l *Log) Start(kind string) (*Operation, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.catchUp()
	// Operations stay in order even if the clock goes back.
	l.newest = max(time.Now().UnixNano(), l.newest+1)
	return &Operation{ID: l.newest, Kind: kind}, err
}

// Put stores an operation, and numbers it if it is new.
func (l *Log) Put(o *Operation, flush bool) error {
	return l.appending(func() error {
		if o.Number == 0 {
			o.Number = l.number + 1
		}
		l.number = max(l.number, o.Number)
		return l.log.Append(codec.Append(nil, o), flush)
	})
}

// All returns the operations that changed something, oldest first.
func (l *Log) All() ([]*Operation, error) {
	records, err := (&durable.Log{Format: logFormat, Path: l.log.Path, Salvage: true}).Read()
	var all []*Operation
	position := map[int64]int{}
	for i := 0; i < len(records) && err == nil; i++ {
		o := new(Operation)
		err = codec.Decode(records[i], o)
		at, known := position[o.ID]
		if !known {
			at, all = len(all), append(all, nil)
		}
		o.Number = cmp.Or(o.Number, at+1)
		position[o.ID], all[at] = at, o
	}
	return slices.DeleteFunc(all, (*Operation).empty), err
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

// File returns where an operation keeps one of the versions in [Operation.Kept].
func (l *Log) File(o *Operation, version manifest.Change) string { return l.Files.File(o.Key(version)) }

// Has reports whether that file exists. It does not for a version that was only renamed, or has been thinned.
func (l *Log) Has(o *Operation, version manifest.Change) bool {
	_, err := os.Lstat(l.File(o, version))
	return err == nil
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
		needed[l.File(o, version)] = true
	}
	return l.Files.Remove(func(id int64, file string) bool { return id == o.ID && !needed[file] })
}

// Discard drops the files of an operation that was never stored.
func (l *Log) Discard(id int64) error {
	return l.Files.Remove(func(of int64, _ string) bool { return of == id })
}

// Expire trims the log to the retention, when enough has passed it to be worth the work.
func (l *Log) Expire() error {
	const slack = 24 * time.Hour
	l.mu.Lock()
	oldest := l.oldest
	l.mu.Unlock()
	if oldest == 0 || time.Since(time.Unix(0, oldest)) < Retention+slack {
		return nil
	}
	return l.Trim(time.Now().Add(-Retention), KeptAlways)
}

// Trim drops the operations from before cutoff, and their files, but for the newest keep that can be undone.
func (l *Log) Trim(cutoff time.Time, keep int) error {
	if _, err := os.Stat(l.Dir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return l.appending(func() error { return l.trim(cutoff, keep) })
}

func (l *Log) trim(cutoff time.Time, keep int) error {
	all, err := l.All()
	if err != nil {
		return err
	}
	stays := map[int64]bool{}
	for _, o := range slices.Backward(all) {
		if o.Undoable() {
			keep--
		}
		if o.ID >= cutoff.UnixNano() || o.Undoable() && keep >= 0 {
			stays[o.ID] = true
		}
	}
	if len(stays) < len(all) {
		if err := l.rewrite(slices.DeleteFunc(all, func(o *Operation) bool { return !stays[o.ID] })); err != nil {
			return err
		}
	}
	// A recent file with no record stays: the record may have been damaged.
	return l.Files.Remove(func(id int64, _ string) bool { return !stays[id] && id < cutoff.UnixNano() })
}

func (l *Log) rewrite(operations []*Operation) error {
	if len(operations) == 0 {
		return os.Remove(l.log.Path)
	}
	records := make([][]byte, len(operations))
	for i, o := range operations {
		records[i] = codec.Append(nil, o)
	}
	// The new file may get the inode number of one that was read before.
	l.file = nil
	return logFormat.Write(l.log.Path, records...)
}

// HoldsWork reports whether dropping the log could lose something: the means
// to undo an operation, or a version that was saved from a remote's kept data.
func (l *Log) HoldsWork() bool {
	operations, err := l.All()
	return err != nil || slices.ContainsFunc(operations, func(o *Operation) bool { return o.Undoable() || len(o.Saved) > 0 })
}
