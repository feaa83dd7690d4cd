package undo

import (
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// Arrival is a change of the remote's that the baseline took on.
type Arrival struct {
	manifest.Change
	// Operation is the ID of the operation that brought it. Written means that it changed the local path.
	Operation int64
	Written   bool
	// renamed is the removal of the file's old name, if it is among [Operation.Renamed].
	renamed *manifest.Change
}

// Pulled is what a link's log says that the remote wrote. It follows the log as that grows.
type Pulled struct {
	log    durable.Log
	file   fs.FileInfo
	byPath map[string][]Arrival
	// paths has what each operation brought, for when a later record replaces it.
	paths map[int64][]string
	// undone has the change to a path that was pulled and undone, until another comes.
	undone map[string]manifest.Change
}

// Pulled returns a new index of the remote's changes, which is empty until it is refreshed.
func (l *Log) Pulled() *Pulled {
	return &Pulled{log: durable.Log{Format: logFormat, Path: l.log.Path, Salvage: true}}
}

// Refresh reads what has been logged since the last time.
func (p *Pulled) Refresh() error {
	info, _ := os.Stat(p.log.Path)
	if p.file == nil || info == nil || !os.SameFile(info, p.file) || info.Size() < p.log.End {
		p.log.End = 0
		p.byPath, p.paths, p.undone = map[string][]Arrival{}, map[int64][]string{}, map[string]manifest.Change{}
	}
	p.file = info
	records, err := p.log.Read()
	for _, record := range records {
		var o Operation
		if err := codec.Decode(record, &o); err != nil {
			return err
		}
		p.add(&o)
	}
	return err
}

func (p *Pulled) add(o *Operation) {
	for _, path := range p.paths[o.ID] {
		p.byPath[path] = slices.DeleteFunc(p.byPath[path], func(a Arrival) bool { return a.Operation == o.ID })
	}
	delete(p.paths, o.ID)
	if o.Undone && o.Kind == "pull" {
		for _, c := range o.Baseline {
			p.undone[c.Path] = c
		}
	}
	if o.Undone || o.Kind == "undo" {
		return
	}
	renamed := map[string]*manifest.Change{}
	for _, move := range o.Renamed {
		if at, ok := manifest.Search(o.Baseline, move.From); ok {
			renamed[move.To] = &o.Baseline[at]
		}
	}
	for _, c := range o.Baseline {
		_, written := manifest.Search(o.Writes, c.Path)
		p.byPath[c.Path] = append(p.byPath[c.Path], Arrival{Change: c, Operation: o.ID, Written: written, renamed: renamed[c.Path]})
		p.paths[o.ID] = append(p.paths[o.ID], c.Path)
		delete(p.undone, c.Path)
	}
}

// At returns the remote's changes to path, oldest first.
func (p *Pulled) At(path string) []Arrival { return p.byPath[path] }

// Lineage is the past of one file, through the renames that carried this side's work.
type Lineage struct {
	// Names has its paths, the present one first, and Changes the remote's changes to it, oldest first.
	Names   []string
	Changes []manifest.Change
}

// Lineage returns the past of the file at path.
func (p *Pulled) Lineage(path string) Lineage { return p.lineage(path, math.MaxInt64) }

func (p *Pulled) lineage(path string, before int64) Lineage {
	l := Lineage{Names: []string{path}}
	for _, a := range p.byPath[path] {
		if a.Operation >= before {
			break
		}
		if a.renamed != nil {
			l = p.lineage(a.renamed.Path, a.Operation)
			l.Names, a.Old = slices.Insert(l.Names, 0, path), a.renamed.Old
		} else if !a.Old.IsLeaf() {
			// A new file has no earlier names.
			l.Names = l.Names[:1]
		}
		l.Changes = append(l.Changes, a.Change)
	}
	return l
}

// Undone reports whether the last that was pulled at a path is this change, and it was undone.
func (p *Pulled) Undone(c manifest.Change) bool {
	undone, ok := p.undone[c.Path]
	return ok && undone.Old.Same(c.Old) && undone.New.Same(c.New)
}

// LastWrite returns a time, in nanoseconds, after which no operation began. It does not read the log.
func (p *Pulled) LastWrite() int64 {
	info, err := os.Stat(p.log.Path)
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}
