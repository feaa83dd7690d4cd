package guard

import (
	"fmt"

	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Removals are the deletions that an operation would make on one side.
type Removals struct {
	Baseline *manifest.Node
	Changes  []manifest.Change
	// Earlier files were removed a moment ago, and count too.
	Earlier int
	// Suspect means that the other side may not be what it seems, so that even a few count.
	Suspect bool
	// Command is the one that goes ahead with --yes, and Side is "local" or "remote".
	Command, Side string
}

// Check refuses to remove over half of a side's files, if that is ten or more. Renames do not count.
func (r Removals) Check() error {
	const few = 10
	now := manifest.Removals(r.Changes)
	removed := now + r.Earlier
	if now == 0 || removed < few && !r.Suspect {
		return nil
	}
	total := r.Baseline.Totals().Leaves + r.Earlier
	if removed*2 <= total {
		return nil
	}
	next := "look with `sow status`, and if that is right, run `sow " + r.Command + " --yes`"
	if r.Side == "local" {
		next += "; if not, `sow reset` gives the remote your files again"
	}
	return refuse(link.CodeMassDeletion, fmt.Sprintf("this would delete %d of the %d %s files", removed, total, r.Side), next)
}
