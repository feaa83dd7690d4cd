package seed

import (
	"slices"

	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// logged returns the push's entry in the log, which may not be stored yet.
func (p *pusher) logged() (*undo.Operation, error) {
	if p.entry != nil {
		return p.entry, nil
	}
	kind := "push"
	switch {
	case p.Result.Seeded:
		kind = "seed"
	case p.discarded != nil:
		kind = "reset"
	}
	var err error
	p.entry, err = p.Undo.Start(kind)
	return p.entry, err
}

// keep logs the old versions of sorted changes before they go, so that even a
// push that is killed can be restored from. It returns how the remote is to keep them.
func (p *pusher) keep(changes []manifest.Change) (protocol.Keeping, error) {
	if !slices.ContainsFunc(changes, func(c manifest.Change) bool { return c.Old.Kind != manifest.Absent }) {
		return protocol.Keeping{}, nil
	}
	entry, err := p.logged()
	if err != nil {
		return protocol.Keeping{}, err
	}
	keeping := p.Keeping(entry)
	for _, c := range changes {
		if c.Old.Kind == manifest.Absent || slices.Contains(keeping.Secret, c.Path) {
			continue
		}
		entry.Displaced = append(entry.Displaced, c)
		switch {
		case !c.Reverse().NeedsContent():
		case p.discarded[c.Path]:
			keeping.Unique = append(keeping.Unique, c.Path)
		case !p.Host.Store.Has(c.Old.Hash):
			keeping.Sent = append(keeping.Sent, c.Path)
		}
	}
	manifest.Sort(entry.Displaced)
	return keeping, p.Undo.Put(entry, true)
}

// log stores what the push did. It has been done, so failing to fails nothing.
func (p *pusher) log() {
	if p.entry == nil && p.Result.Counts == (link.Counts{}) {
		return
	}
	entry, err := p.logged()
	if err != nil {
		return
	}
	entry.Counts = p.Result.Counts
	entry.Displaced = slices.CompactFunc(entry.Displaced, func(a, b manifest.Change) bool { return a.Path == b.Path })
	entry.Displaced = slices.DeleteFunc(entry.Displaced, func(c manifest.Change) bool { return p.Baseline.Tree.At(c.Path).Same(c.Old) })
	_ = p.Undo.Put(entry, false)
}
