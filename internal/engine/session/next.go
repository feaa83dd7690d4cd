package session

import (
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

// nameLink has the next steps of a result and its error name the link, if the workspace has others. It returns the error.
func (s *Session) nameLink(result *link.Result, err error) error {
	advises := err != nil || slices.ContainsFunc(result.Notes, func(n link.Note) bool { return n.Next != "" })
	if !advises || len(s.Host.Current()) < 2 {
		return err
	}
	for i, note := range result.Notes {
		result.Notes[i].Next = fault.ForLink(note.Next, result.Link)
	}
	if failure, ok := err.(*link.Error); ok && !failure.Remote { //nolint:errorlint // a wrapped one is not ours to replace
		named := *failure
		named.Next = fault.ForLink(failure.Next, result.Link)
		return &named
	}
	return err
}
