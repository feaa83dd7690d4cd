package seed

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/remote/agent"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
)

// GCOptions adjust a collection.
type GCOptions struct {
	// StateDir replaces $SOW_STATE_DIR and the default state directory.
	StateDir string
	// UndoAge, if set, drops all undo data older than that. Otherwise undo data
	// is kept for 30 days, and that of the last ten pulls whatever its age.
	UndoAge *time.Duration
	// DryRun only measures.
	DryRun bool
}

// Usage is the disk that sow's state takes for one workspace, in bytes.
type Usage struct {
	// Root is empty for a workspace with no link.
	Root  link.Path `json:"root"`
	Store int64     `json:"store"`
	Undo  int64     `json:"undo"`
	// Undoable counts the operations that undo can take back.
	Undoable int `json:"undoable"`
}

// Collection is what is left after a collection.
type Collection struct {
	DryRun     bool    `json:"dry_run,omitempty"`
	Workspaces []Usage `json:"workspaces"`
	// Total is the size of the whole state directory, and Freed what it shrank by.
	Total int64 `json:"total"`
	Freed int64 `json:"freed"`
}

// GC trims sow's state on this machine: cached content that no baseline needs, and undo data that has expired.
func GC(ctx context.Context, o GCOptions) (*Collection, error) {
	stateDir, err := registry.StateDir(o.StateDir)
	if err != nil {
		return nil, fault.From(err)
	}
	before := store.Size(stateDir)
	c := &Collection{DryRun: o.DryRun, Workspaces: []Usage{}}
	for _, w := range registry.All(stateDir) {
		usage, err := collect(ctx, w, o)
		if err != nil {
			return nil, fault.From(err)
		}
		if usage != (Usage{}) {
			c.Workspaces = append(c.Workspaces, usage)
		}
	}
	if !o.DryRun {
		agent.Trim(stateDir, 0)
	}
	c.Total = store.Size(stateDir)
	c.Freed = max(before-c.Total, 0)
	return c, nil
}

func collect(ctx context.Context, w registry.Workspace, o GCOptions) (Usage, error) {
	usage := Usage{Root: link.Path(w.Root)}
	unlock, err := durable.Lock(ctx, w.LockPath(), nil)
	if err != nil {
		return usage, err
	}
	defer unlock()
	cutoff, keep := time.Now().Add(-undo.Retention), undo.KeptAlways
	if o.UndoAge != nil {
		cutoff, keep = time.Now().Add(-*o.UndoAge), 0
	}
	for _, name := range w.Names() {
		log := undo.Open(w.LinkDir(name))
		if !o.DryRun {
			if err := log.Trim(cutoff, keep); err != nil {
				return usage, err
			}
		}
		operations, err := log.All()
		if err != nil {
			return usage, err
		}
		for _, operation := range operations {
			if operation.Undoable() {
				usage.Undoable++
			}
		}
		usage.Undo += store.Size(log.Dir())
	}
	kept := store.Open(w.StoreDir())
	if !o.DryRun {
		pinned, err := host.Pinned(w)
		if err != nil {
			return usage, err
		}
		kept.Trim(0, pinned)
		if len(w.Names()) == 0 {
			_ = os.Remove(filepath.Join(w.Dir, "hashes"))
		}
	}
	usage.Store = kept.Size()
	return usage, nil
}
