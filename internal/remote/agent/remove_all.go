package agent

import (
	"context"
	"errors"
	"os"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

// displaceBelow removes and keeps the files below dir, but for the ignored ones: a node_modules would fill the room.
func (s *server) displaceBelow(ctx context.Context, m protocol.Keeping, root *os.Root, dir string) (protocol.Displaced, error) {
	removals, err := s.removalsBelow(ctx, root, dir)
	if err != nil || len(removals) == 0 {
		return nil, err
	}
	var outcome tree.Outcome
	err = s.displace(ctx, m, removals, func(keeper tree.Keeper) (err error) {
		txn := s.workspace.Begin(tree.TxnOptions{Tag: "remove", Keeper: keeper})
		defer txn.Close(nil)
		for _, c := range removals {
			txn.Add(delta.Item{Change: c})
		}
		outcome, err = txn.Commit(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	displaced := delta.Accepted(removals, outcome.Problems)
	// A transaction spares a file that is in use, and this call must not.
	for _, spared := range outcome.Problems {
		more, err := s.displaceFile(ctx, m, spared.Path, tree.OldFile.Remove)
		if err != nil {
			return nil, err
		}
		displaced = append(displaced, more...)
	}
	manifest.Sort(displaced)
	return displaced, nil
}

// removalsBelow returns the sorted removals of the regular files below dir that the workspace's ignore files select.
func (s *server) removalsBelow(ctx context.Context, root *os.Root, dir string) (removals []manifest.Change, err error) {
	selection, err := s.workspace.Selection(ctx, ignore.Options{Remote: true})
	if err != nil {
		return nil, err
	}
	var visit func(dir string) error
	visit = func(dir string) error {
		entries, err := readDir(root, dir)
		for i := 0; i < len(entries) && err == nil; i++ {
			path := manifest.Join(dir, entries[i].Name())
			switch {
			case !selection.Selects(path, entries[i].IsDir()):
			case entries[i].IsDir():
				err = visit(path)
			case entries[i].Type().IsRegular():
				var old manifest.Entry
				if old, _, err = describeFile(s.workspace.Root, path, true); old.Kind == manifest.File {
					removals = append(removals, manifest.Change{Path: path, Old: old})
				}
			}
		}
		return err
	}
	err = errors.Join(visit(dir), selection.Err())
	manifest.Sort(removals)
	return removals, err
}
