package gitsync

import (
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
)

// marks are paths that are marked skip-worktree on the remote.
type marks []string

func (m *marks) Code(c *codec.Codec) { codePaths(c, (*[]string)(m)) }

// overlooked returns the test for the tracked paths that the remote's git is to overlook.
func (p pair) overlooked() func(tracked string) bool {
	l, unwatched := p.link, setOf(p.Index().Unwatched)
	return func(tracked string) bool {
		path := p.inWorkspace(tracked)
		leftOut := l.Memory.History != HistoryDefault && !l.Selected(path)
		return leftOut || unwatched[tracked] || l.Overlaid != nil && l.Overlaid(path) || l.RemoteAbsences.Cover(path)
	}
}

// unmarkWatched has the remote's git look at the files that git here looks at again, as after a sparse checkout was widened.
func (leg *pushLeg) unmarkWatched() {
	if len(leg.receipt.marked) == 0 {
		return
	}
	overlooked := leg.overlooked()
	watched := marks(filter(leg.receipt.marked, func(path string) bool {
		return !overlooked(path) && exists(filepath.Join(leg.Top, path))
	}))
	if len(watched) == 0 {
		return
	}
	if state := ask[State](leg.pair, verbUnmark, &watched); !leg.failed() {
		leg.link.Remote, leg.receipt.state = state, state
	}
}

// markedBySow returns the skip-worktree paths that have a file which git has never looked at.
// A mark that was set on the remote is on an entry that has its file's size.
func (r *repo) markedBySow() marks {
	index, hasDir := r.Index(), map[string]bool{}
	return filter(index.Skipped, func(path string) bool {
		dir := filepath.Dir(path)
		if _, known := hasDir[dir]; !known {
			hasDir[dir] = exists(filepath.Join(r.Top, dir))
		}
		if !hasDir[dir] {
			return false
		}
		entry, _ := index.Entry(path)
		return entry.Size == 0 && validPath(path) && exists(filepath.Join(r.Top, path))
	})
}

func (s server) unmark(paths marks) State {
	r := s.open()
	defer handOver(r.Repo)
	r.updateIndex(paths, "--no-skip-worktree")
	return ReadState(s.ctx, s.root)
}
