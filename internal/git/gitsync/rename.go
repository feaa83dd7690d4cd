package gitsync

import (
	"context"
	"fmt"
	"strings"
)

// RenameSideRefs moves the refs that hold a link's fetched work to its new name, in each repository of the workspace.
func RenameSideRefs(ctx context.Context, root, name, to string) error {
	local := ReadState(ctx, root)
	if local.Enclosed {
		return nil
	}
	old, renamed := &Link{Root: root, Name: name}, &Link{Root: root, Name: to}
	for _, state := range local.Repos {
		r, err := openHostRepo(ctx, root, state.Path)
		if err != nil {
			return err
		}
		// Branches are among the remote-tracking refs, and the rest beside those.
		for _, base := range []string{remotesPrefix, "refs/"} {
			from := base + strings.TrimPrefix(old.sideRefs(), remotesPrefix)
			if err := r.moveRefs(ctx, from, base+strings.TrimPrefix(renamed.sideRefs(), remotesPrefix)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *repo) moveRefs(ctx context.Context, from, to string) error {
	refs, err := r.refsUnder(ctx, from)
	if err != nil || len(refs) == 0 || from == to {
		return err
	}
	if err := r.setRefs(ctx, to, refs); err != nil {
		return err
	}
	var deletions strings.Builder
	for _, ref := range refs {
		fmt.Fprintf(&deletions, "delete %s%s %s\n", from, ref.name, ref.id)
	}
	_, err = r.lines(ctx, deletions.String(), "update-ref", "--stdin")
	return err
}
