package session

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Scan returns the local tree, under the link's selection. A lazy scan leaves files for the sender to hash.
func (s *Session) Scan(ctx context.Context, lazy bool) (*manifest.Node, error) {
	return s.Scanner(lazy)(ctx)
}

// Scanner returns [Session.Scan] as a function that may run beside the session's other work.
func (s *Session) Scanner(lazy bool) func(context.Context) (*manifest.Node, error) {
	options := tree.ScanOptions{Rules: s.Rules(), Base: s.Baseline.Tree, Lazy: lazy, FollowEvents: s.Watching}
	return func(ctx context.Context) (*manifest.Node, error) {
		if s.Watching {
			s.followIndex(ctx)
		}
		return s.Round.scan(s, options, func() (*manifest.Node, error) {
			s.scanning.Lock()
			defer s.scanning.Unlock()
			return s.Tree.Scan(ctx, options)
		})
	}
}

const foreseenConflict = "changed on both sides"

// Outgoing returns the sorted changes that a push would send, and notes in result the paths that it cannot.
// A path that has left the selection is frozen: it is neither sent nor deleted.
func (s *Session) Outgoing(local *manifest.Node, selection *tree.Selection, result *report.Draft) ([]manifest.Change, error) {
	result.Problems = slices.DeleteFunc(result.Problems, func(p link.Problem) bool { return p.Detail == foreseenConflict })
	changes := manifest.Without(manifest.Diff(s.Baseline.Tree, local), func(c manifest.Change) bool {
		if c.New.Kind == manifest.Opaque {
			result.Opaque(c.Path, c.New, "")
			return true
		}
		if s.foreseen(c) {
			result.Problem(c.Path, link.Conflict, foreseenConflict)
			return true
		}
		return c.New.Kind == manifest.Absent && !selection.Selects(c.Path, c.Old.Kind == manifest.Dir)
	})
	return changes, selection.Err()
}

// Home returns what stays on the host, of a local tree.
func Home(local *manifest.Node) link.Home {
	var home link.Home
	for path, n := range local.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque || n.Kind == manifest.Symlink }) {
		switch dir, _ := manifest.Split(path); {
		case n.Kind == manifest.Symlink:
			if hold.LeavesRoot(path, n.Target) {
				home.OutsideLinks = append(home.OutsideLinks, link.Path(path))
			}
		case n.Why == manifest.Secret:
			home.Withheld = append(home.Withheld, link.Path(path))
		case dir == "" && n.Why <= manifest.Excluded:
			home.Ignored = append(home.Ignored, link.Path(path))
		}
	}
	return home
}
