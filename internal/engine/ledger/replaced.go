package ledger

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/authorship"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// CheckRestored keeps a backup that was restored into the same root from
// removing the remote's work. The ledger must be ready, and local a scan of this operation's.
func (l *Ledger) CheckRestored(ctx context.Context, local *manifest.Node, result *report.Draft) error {
	if l.Interrupted() {
		return nil
	}
	restored, err := l.Authorship.Restored(local, l.Baseline.Tree)
	if err != nil {
		return err
	}
	return l.keepRemoteWork(ctx, local, restored, result)
}

// keepRemoteWork takes the baseline back, as an undo does, wherever one of the local changes would remove what the
// remote wrote and no commit has. That work is then new again: a push leaves it, and a pull brings it.
func (l *Ledger) keepRemoteWork(ctx context.Context, local *manifest.Node, changes []manifest.Change, result *report.Draft) error {
	if len(changes) == 0 {
		return nil
	}
	if err := l.keepRemoteCommits(ctx, local, result); err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c manifest.Change) bool {
		return l.Unmounted(c.Path) || !l.Baseline.Tree.At(c.Path).Same(c.Old)
	})
	found, err := l.Authorship.Overwrites(ctx, changes, func(paths []string) ([]manifest.Entry, error) {
		if err := l.Remote.SyncBaseline(); err != nil {
			return nil, err
		}
		return l.Remote.PeekAt(protocol.Committed, paths)
	})
	if repos := l.Remote.Welcome.Git.Repos; len(found.Committed) > 0 && len(repos) > 0 {
		result.Note(link.NoteWorkspaceReplaced,
			"this workspace was replaced or restored without what the remote committed in "+quote.Name(found.Committed[0])+
				"; once a push moves its branch, that commit stays there as refs/sow/backup/"+repos[0].Head, "")
	}
	back := found.Uncommitted
	if err != nil || len(back) == 0 {
		return err
	}
	noteNewAgain(result, "the remote's uncommitted work in "+quote.Count(len(back), "file", "files")+", such as "+quote.Name(back[0].Path))
	return l.AdvanceOffline(authorship.WithEmptiedDirs(back, l.Baseline.Tree, local))
}

// keepRemoteCommits makes the remote's commits new again, if they are all that HEAD lacks.
func (l *Ledger) keepRemoteCommits(ctx context.Context, local *manifest.Node, result *report.Draft) error {
	git, err := l.Git(ctx)
	if err != nil {
		return err
	}
	behind, err := git.BehindRemote(ctx)
	if err != nil || len(behind) == 0 {
		return err
	}
	changes := slices.DeleteFunc(manifest.Diff(l.Baseline.Tree, local), func(c manifest.Change) bool { return l.Unmounted(c.Path) })
	back, err := l.Authorship.BackToHead(ctx, local, changes)
	if err != nil {
		return err
	}
	// The baseline goes first, so that a run which is killed here finds the commits missing again.
	if err := l.AdvanceOffline(authorship.WithEmptiedDirs(back, l.Baseline.Tree, local)); err != nil {
		return err
	}
	behind.Forget()
	noteNewAgain(result, "commits that the remote made")
	return l.Link.Save()
}

func noteNewAgain(result *report.Draft, work string) {
	result.Note(link.NoteWorkspaceReplaced,
		"this workspace was replaced or restored without "+work+"; that is new again, so a push leaves it and `sow pull` brings it", "")
}
