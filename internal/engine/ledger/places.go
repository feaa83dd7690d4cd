package ledger

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// checkPlaces makes the baseline one that describes the directories which are there now: the
// local root, and what is mounted on either side. A link that has recorded none takes them as they are.
func (l *Ledger) checkPlaces(ctx context.Context, p guard.Purpose, result *report.Draft) (err error) {
	places, err := l.Link.Places()
	if err != nil || !l.Link.Stored() {
		return err
	}
	defer func() { l.rootChecked = err == nil }()
	root, sameRoot := places.Root.Check(l.Host.Tree.Root.Dir)
	localMounts, remoteMounts := identity.Mounts(l.Host.Root), l.Remote.Welcome.Mounts
	// A first copy has no baseline yet that could mislead.
	if !places.Root.Known() || l.Interrupted() {
		places.Root, places.LocalMounts, places.RemoteMounts = root, localMounts, remoteMounts
		return places.Save()
	}
	accept := p.Adopt && !p.DryRun
	here := decide.Mounts(places.LocalMounts, localMounts, l.Baseline.Tree, accept)
	there := decide.Mounts(places.RemoteMounts, remoteMounts, l.Baseline.Tree, accept)
	l.unmounted = slices.Concat(here.Gone, there.Gone)
	ends := guard.Ends{Root: l.Link.Root, Target: l.Link.Target}
	noteUnmounted(result, here.Gone, "here", "sow pull --adopt")
	noteUnmounted(result, there.Gone, "on the remote", ends.SeedCommand()+" --adopt")
	if err := l.forgetBelow(slices.Concat(here.Replaced, there.Replaced)); err != nil {
		return err
	}
	if !sameRoot {
		local, err := l.Scan(ctx)
		if err != nil {
			return err
		}
		if err := l.keepRemoteWork(ctx, local, manifest.Diff(l.Baseline.Tree, local), result); err != nil {
			return err
		}
	}
	places.Root, places.LocalMounts, places.RemoteMounts = root, here.Known, there.Known
	return places.Save()
}

func noteUnmounted(result *report.Draft, paths []string, side, refill string) {
	for _, path := range paths {
		result.PendingNote(link.NoteUnmounted, quote.Name(path)+" is no longer mounted "+side+", so nothing in it is carried or deleted",
			"mount it again; if it is gone for good, `"+refill+"` copies its files from the other side")
	}
}

// Unmounted reports whether path lies in a volume that is away, on either side. It is known once the ledger is ready.
func (l *Ledger) Unmounted(path string) bool { return decide.Within(path, l.unmounted) }

// forgetBelow takes paths out of the baseline, so that what one side has there is new to the other, and nothing is deleted.
func (l *Ledger) forgetBelow(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	changes := make([]manifest.Change, len(paths))
	for i, path := range paths {
		changes[i].Path = path
	}
	manifest.Sort(changes)
	return l.AdvanceOffline(changes)
}

// NoteRoot records how the root has changed in the course of an operation, on a disk where its identity rests on its entries.
func (l *Ledger) NoteRoot() {
	if l.Host.Tree.Root.Birth() != 0 || !l.rootChecked {
		return
	}
	if places, err := l.Link.Places(); err == nil {
		places.Root, _ = places.Root.Check(l.Host.Tree.Root.Dir)
		// If this fails, the next operation takes the root for a new one, which loses nothing.
		_ = places.Save()
	}
}
