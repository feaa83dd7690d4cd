// Package discard is what goes with losing a Sprite's disk, to a restore or for
// good: naming the work that has not come home, and retiring the links to it.
package discard

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/transport"
)

// Disk is one Sprite's disk, as the links in a state directory know it.
type Disk struct{ StateDir, Sprite string }

// Work is what one link has not pulled.
type Work struct {
	// Root is the local workspace, or for work that no link leads to, its directory on the Sprite.
	Root  link.Path   `json:"root"`
	Link  string      `json:"link,omitempty"`
	Paths []link.Path `json:"paths"`
	// Git means that the remote has commits, refs or staged changes of its own.
	Git bool `json:"git"`
	// Unknown says why the remote could not be compared.
	Unknown string `json:"unknown,omitempty"`
}

// links yields the links to the Sprite that are not retired, in every workspace.
func (d Disk) links() iter.Seq2[registry.Workspace, *registry.Link] {
	return func(yield func(registry.Workspace, *registry.Link) bool) {
		for _, w := range registry.All(d.StateDir) {
			for _, name := range w.Names() {
				l, err := w.Load(name)
				if err != nil || l.Retired != 0 {
					continue
				}
				target, err := transport.ParseTarget(l.Target)
				if err == nil && target.Kind == transport.Sprite && target.Host == d.Sprite && !yield(w, l) {
					return
				}
			}
		}
	}
}

// Unpulled returns the work that would be lost. It wakes the Sprite if any link leads there.
func (d Disk) Unpulled(ctx context.Context) ([]Work, error) {
	all := []Work{}
	for _, l := range d.links() {
		work := Work{Root: link.Path(l.Root), Link: l.Name, Paths: []link.Path{}}
		status, err := d.status(ctx, l)
		switch {
		case ctx.Err() != nil:
			return nil, fault.From(ctx.Err())
		case fault.Is(err, "remote_missing"), fault.Is(err, "remote_emptied"):
		case err != nil:
			work.Unknown = err.Error()
		default:
			work.add(status)
		}
		if len(work.Paths) > 0 || work.Git || work.Unknown != "" {
			all = append(all, work)
		}
	}
	return all, nil
}

func (d Disk) status(ctx context.Context, l *registry.Link) (*pullback.Report, error) {
	open, err := pullback.Open(pullback.LinkOptions{Dir: l.Root, Name: l.Name, StateDir: d.StateDir})
	if err != nil {
		return nil, err
	}
	defer open.Close()
	return pullback.Status(ctx, open, pullback.StatusOptions{})
}

func (w *Work) add(status *pullback.Report) {
	for _, change := range status.ToPull {
		if change.Type != "directory" {
			w.Paths = append(w.Paths, change.Path)
		}
	}
	for _, problem := range status.Problems {
		if problem.Cause != link.Special && problem.Cause != link.Kept {
			w.Paths = append(w.Paths, problem.Path)
		}
	}
	slices.Sort(w.Paths)
	w.Paths = slices.Compact(w.Paths)
	for _, note := range status.Notes {
		if w.Git = w.Git || note.Code == "git_to_pull"; note.Pending {
			// Git keeps the files from being compared.
			w.Unknown = note.Message
		}
	}
}

// Retire marks the links to a disk that is gone, so that commands pass over
// them. Their pulls can still be undone, and a new seed brings one back.
func (d Disk) Retire(ctx context.Context) error { return d.retire(ctx, false) }

// Drop is Retire for links that will not be seeded again: one with no pull to undo is forgotten.
func (d Disk) Drop(ctx context.Context) error { return d.retire(ctx, true) }

func (d Disk) retire(ctx context.Context, drop bool) error {
	for w, l := range d.links() {
		if err := retire(ctx, w, l.Name, drop); err != nil {
			return fault.From(err)
		}
	}
	return nil
}

// retire also forgets the workspace's links that retired long ago.
func retire(ctx context.Context, w registry.Workspace, name string, drop bool) error {
	unlock, err := durable.Lock(ctx, w.LockPath(), nil)
	if err != nil {
		return err
	}
	defer unlock()
	for _, other := range w.Names() {
		l, err := w.Load(other)
		switch {
		case err != nil:
			continue
		case other == name && (!drop || undoable(l)):
			l.Retired = time.Now().UnixNano()
			err = l.Save()
		case other == name, l.Retired != 0 && time.Since(time.Unix(0, l.Retired)) > registry.RetiredFor:
			err = w.Forget(other)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func undoable(l *registry.Link) bool {
	operations, err := undo.Open(l.Dir).All()
	return err != nil || slices.ContainsFunc(operations, (*undo.Operation).Undoable)
}
