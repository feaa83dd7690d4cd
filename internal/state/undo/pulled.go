package undo

import (
	"io/fs"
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
}

// Pulled is what a link's log says that the remote wrote. It follows the log as that grows.
type Pulled struct {
	log    durable.Log
	file   fs.FileInfo
	byPath map[string][]Arrival
	// paths has what each operation brought, for when a later record replaces it.
	paths map[int64][]string
}

// Pulled returns a new index of the remote's changes, which is empty until it is refreshed.
func (l *Log) Pulled() *Pulled {
	return &Pulled{log: durable.Log{Format: logFormat, Path: l.log.Path, Salvage: true}}
}

// Refresh reads what has been logged since the last time.
func (p *Pulled) Refresh() error {
	info, _ := os.Stat(p.log.Path)
	if p.file == nil || info == nil || !os.SameFile(info, p.file) || info.Size() < p.log.End {
		p.log.End, p.byPath, p.paths = 0, map[string][]Arrival{}, map[int64][]string{}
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
	if o.Undone || o.Kind == "undo" {
		return
	}
	for _, c := range o.Baseline {
		_, written := manifest.Search(o.Writes, c.Path)
		p.byPath[c.Path] = append(p.byPath[c.Path], Arrival{Change: c, Operation: o.ID, Written: written})
		p.paths[o.ID] = append(p.paths[o.ID], c.Path)
	}
}

// At returns the remote's changes to path, oldest first.
func (p *Pulled) At(path string) []Arrival { return p.byPath[path] }

// LastWrite returns a time, in nanoseconds, after which no operation began. It does not read the log.
func (p *Pulled) LastWrite() int64 {
	info, err := os.Stat(p.log.Path)
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}
