package session

import (
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/link"
)

// fitSteps makes the next steps of a result and its error work where the link was opened. It returns the error.
func (s *Session) fitSteps(result *link.Result, err error) error {
	if err == nil && !slices.ContainsFunc(result.Notes, func(n link.Note) bool { return n.Next != "" }) {
		return nil
	}
	dir, _ := filepath.Abs(s.options.Dir)
	elsewhere, several := settings.RealPath(dir) != s.Host.Root, s.Host.SeveralCurrent()
	fit := func(next string) string {
		if elsewhere {
			next = fault.AtRoot(next, quote.Word(s.Host.Root))
		}
		if several {
			next = fault.ForLink(next, result.Link)
		}
		return next
	}
	for i, note := range result.Notes {
		result.Notes[i].Next = fit(note.Next)
	}
	if failure, ok := err.(*link.Error); ok && !failure.Remote { //nolint:errorlint // a wrapped one is not ours to replace
		fitted := *failure
		fitted.Next = fit(failure.Next)
		return &fitted
	}
	return err
}
