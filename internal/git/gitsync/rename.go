package gitsync

import (
	"context"
)

// RenameSideRefs moves the refs that hold a link's fetched work to its new name, in each repository of the workspace.
func RenameSideRefs(ctx context.Context, root, name, to string) error {
	local := ReadState(ctx, root)
	if local.Enclosed {
		return nil
	}
	ctx, finish := WithHandOver(ctx)
	defer finish()
	t, old, renamed := newTask(ctx), &Link{Root: root, Name: name}, &Link{Root: root, Name: to}
	for _, state := range local.Repos {
		r := t.openHostRepo(root, state.Path)
		// Branches are among the remote-tracking refs, and the rest beside those.
		for _, base := range []string{remotesPrefix, "refs/"} {
			r.moveRefs(base+old.sideDir(), base+renamed.sideDir())
		}
	}
	return t.Err()
}

func (r *repo) moveRefs(from, to string) {
	refs := r.refsUnder(from)
	if len(refs) == 0 || from == to {
		return
	}
	r.setRefs(to, refs)
	r.run(each("delete "+from, transform(refs, func(old ref) string { return old.name + " " + old.id }), "\n"), "update-ref", "--stdin")
}
