package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Keeping returns the terms on which the remote keeps what an operation displaces.
func (n Snapshot) Keeping(operation *undo.Operation) protocol.Keeping {
	keeping := protocol.Keeping{Operation: operation.ID}
	for _, secret := range n.Link.Settings.Secrets {
		keeping.Secret = append(keeping.Secret, secret.Remote)
	}
	return keeping
}

// Displace runs a file call that replaces or removes remote files, and logs those, so that a restore finds them.
func (s *Session) Displace(kind string, now Snapshot, call func(protocol.Keeping) (protocol.Displaced, error)) error {
	operation, err := s.state.undo.Start(kind)
	if err != nil {
		return err
	}
	keeping := now.Keeping(operation)
	displaced, err := call(keeping)
	operation.Displaced = slices.DeleteFunc(displaced, func(c manifest.Change) bool {
		return tree.Reserved(c.Path) || slices.Contains(keeping.Secret, c.Path)
	})
	if len(operation.Displaced) > 0 {
		manifest.Sort(operation.Displaced)
		operation.Counts = report.Counts(operation.Displaced, nil)
		// The change is made, and without its record the remote still sends its versions home in time.
		_ = s.state.undo.Put(operation, false)
	}
	return err
}

// rescue saves and names what was written to displaced files, on either side, and takes what the
// remote cannot keep any longer. It follows an operation that has succeeded, so a failure is only noted.
func (op *Operation) rescue() {
	local, _ := op.Undo.Files.Check()
	var remote []kept.Version
	if welcome := op.Remote.Welcome; welcome != nil {
		remote = welcome.Overdue
	}
	if op.Result.DryRun {
		op.noteUnsaved(slices.Concat(local, remote), "the next push or pull saves it")
		return
	}
	if err := op.saveLocal(local); err != nil {
		op.noteUnsaved(local, "saving it failed: "+err.Error())
	}
	if err := op.bringHome(remote); err != nil {
		op.Remote.Reset(err)
		op.noteUnsaved(remote, "fetching it failed: "+err.Error())
	}
	// Failing only leaves more on the disk.
	_ = op.Undo.Bound(undo.Limit)
}

func (op *Operation) saveLocal(versions []kept.Version) error {
	if len(versions) == 0 {
		return nil
	}
	err := op.save(versions, "here", func(v kept.Version, to io.Writer) (manifest.Entry, error) {
		file, err := op.Undo.Files.Open(v.Key)
		if rootfs.Missing(err) {
			return manifest.Entry{}, nil
		} else if err != nil {
			return manifest.Entry{}, err
		}
		defer func() { _ = file.Close() }()
		got, err := protocol.Describe(to, io.LimitReader(file, v.Size))
		return manifest.Entry{Kind: manifest.File, Size: got.Size, Hash: got.Hash}, err
	})
	if err != nil {
		return err
	}
	return op.Undo.Files.Saved(versions)
}

// BringHome saves here every version that only the remote has kept. It is for a remote that is about to be lost.
func (op *Operation) BringHome(ctx context.Context) error {
	welcome, err := op.Remote.Greet(ctx)
	if err != nil || welcome.Contents == protocol.NoRoot {
		return err
	}
	unique, err := op.Remote.Kept(protocol.Kept{List: true})
	if err != nil {
		return err
	}
	return op.bringHome(unique)
}

// ClearKept leaves the remote with no kept versions, having saved here those that only it had.
func (op *Operation) ClearKept(ctx context.Context) error {
	if err := op.BringHome(ctx); err != nil {
		return err
	}
	_, err := op.Remote.Kept(protocol.Kept{Clear: true})
	return err
}

func (op *Operation) bringHome(versions []kept.Version) error {
	if len(versions) == 0 {
		return nil
	}
	versions = slices.Concat(batches(versions)...)
	keys := make([]kept.Key, len(versions))
	for i, v := range versions {
		keys[i] = v.Key
	}
	err := op.Remote.ReadKept(keys, op.RoomForKept(), func(next client.NextKept) error {
		return op.save(versions, "on the remote", func(_ kept.Version, to io.Writer) (manifest.Entry, error) { return next(to) })
	})
	if err != nil {
		return err
	}
	op.Remote.Welcome.Overdue = nil
	_, err = op.Remote.Kept(protocol.Kept{Saved: versions})
	return err
}

// RoomForKept returns how many bytes of the remote's kept versions may be fetched at once.
func (op *Operation) RoomForKept() int64 {
	dir, err := rootfs.Open(op.Link.Dir)
	if err != nil {
		return 0
	}
	defer dir.Close()
	free, _ := dir.Free()
	return free / 2
}

// batches groups versions, oldest first, so that each group has one kind and no path twice.
func batches(versions []kept.Version) (groups [][]kept.Version) {
	versions = slices.Clone(versions)
	slices.SortStableFunc(versions, func(a, b kept.Version) int { return cmp.Compare(a.Operation, b.Operation) })
	var paths map[string]bool
	for i, v := range versions {
		if i == 0 || paths[v.Path] || v.Late != versions[i-1].Late {
			groups, paths = append(groups, nil), map[string]bool{}
		}
		groups[len(groups)-1], paths[v.Path] = append(groups[len(groups)-1], v), true
	}
	return groups
}

// save copies versions to the undo data, in the order of [batches], and names the late writes.
func (op *Operation) save(versions []kept.Version, side string, fill undo.Copier) error {
	for _, batch := range batches(versions) {
		kind := undo.KindArchive
		if batch[0].Late {
			kind = undo.KindRescue
		}
		saved, err := op.Undo.Save(kind, batch, fill)
		if err != nil {
			return err
		}
		for i := 0; kind == undo.KindRescue && i < len(saved.Saved); i++ {
			path := saved.Saved[i].Path
			op.Result.Note(link.NoteLateWrite,
				"a program "+side+" wrote to the old "+quote.Name(path)+" after sow had replaced or removed it; that version is saved",
				fmt.Sprintf("restart that program if it still runs; `%s` puts its version in place", op.RestoreCommand(path, saved)))
		}
	}
	return nil
}

// RestoreCommand returns the command that restores a path from an operation.
func (op *Operation) RestoreCommand(path string, from *undo.Operation) string {
	command := fmt.Sprintf("sow restore --from %d %s", from.Number, quote.Operand(path))
	if op.Host.HasOther(op.Link.Name) {
		command += " --target " + quote.Word(op.Link.Name)
	}
	return command
}

func (op *Operation) noteUnsaved(versions []kept.Version, why string) {
	for _, v := range versions {
		if v.Late {
			op.Result.Note(link.NoteLateWrite,
				"a program wrote to the old "+quote.Name(v.Path)+" after sow had replaced or removed it; "+why, "")
		}
	}
}
