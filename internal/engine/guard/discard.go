package guard

import (
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

// Discard refuses a step that cannot be taken back, unless the caller agrees to it. what describes the step.
func Discard(o link.DiscardOptions, what string, unpulled []link.Unpulled) error {
	var lost, steps []string
	for _, work := range unpulled {
		lost = append(lost, work.String())
		steps = append(steps, work.Next...)
	}
	if len(lost) > 0 {
		what += ", with work that was not pulled: " + strings.Join(lost, "; ")
	}
	if o.DryRun || o.Yes || o.Confirm != nil && o.Confirm(what+". Go on?") {
		return nil
	}
	next := "if that is right, run the same command with --yes"
	if len(steps) > 0 {
		next = "to keep that work, first run `" + strings.Join(steps, "`, then `") + "`; once you have all that you want, run the same command with --yes"
	}
	return fault.New(fault.Refused, link.CodeNeedsYes, what+"; nothing was changed", next)
}
