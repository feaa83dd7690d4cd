package report

import "github.com/sow/sow/link"

// Resumed returns the draft for a second try of the operation.
// It has the changes that were made, and nothing that will be found again.
func (r *Draft) Resumed() *Draft {
	if r.DryRun {
		return New(r.Link, string(r.Target))
	}
	resumed := *r
	resumed.Problems, resumed.Notes = []link.Problem{}, []link.Note{}
	return &resumed
}
