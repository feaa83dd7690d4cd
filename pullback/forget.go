package pullback

import (
	"context"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// forgetPatience is how long Forget waits for a remote, which may be long gone.
const forgetPatience = 30 * time.Second

// Forgotten is the result of [Forget].
type Forgotten struct {
	Link   string `json:"link"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Unpulled is the work that stays on the remote, with no link to bring it home.
	Unpulled []link.Unpulled `json:"unpulled"`
}

// Forget is [seed.Forget], but first asks the remote for work that has not been pulled. If
// there is any, or the remote does not answer, or the link has undo data, it needs consent.
// The files on both sides stay. The result is never nil.
func Forget(ctx context.Context, o LinkOptions, consent link.DiscardOptions) (result *Forgotten, err error) {
	result = &Forgotten{DryRun: consent.DryRun, Unpulled: []link.Unpulled{}}
	if result.Link, err = seed.Forget(ctx, o, true); err != nil {
		return result, err
	}
	o.Name = result.Link
	work, err := leftBehind(ctx, o)
	if err != nil {
		return result, err
	}
	if work.Any() {
		result.Unpulled = append(result.Unpulled, work)
	}
	what := "this forgets the link " + result.Link
	undoable := seed.HasUndoData(o)
	if undoable {
		what += " and drops its undo data"
	}
	if undoable || work.Any() {
		err = guard.Discard(consent, what, result.Unpulled)
	}
	if err == nil {
		_, err = seed.Forget(ctx, o, consent.DryRun)
	}
	return result, err
}

// leftBehind is Unpulled for a link that may be retired or damaged, or lead to a remote that is gone.
func leftBehind(ctx context.Context, o LinkOptions) (link.Unpulled, error) {
	l, err := Open(o)
	if err != nil {
		return link.Unpulled{Link: o.Name, Paths: []Path{}, Unknown: err.Error()}, nil //nolint:nilerr // Forgetting is the cure for a damaged link.
	}
	defer l.Close()
	if now, err := session.Of(l).Load(); err == nil && now.Link.Retired != 0 {
		return link.Unpulled{}, nil
	}
	limited, cancel := context.WithTimeout(ctx, forgetPatience)
	defer cancel()
	work, cause := findUnpulled(limited, l)
	switch {
	case fault.Is(cause, link.CodeSeedIncomplete):
		return link.Unpulled{}, nil
	case cause != nil && limited.Err() != nil:
		work.Unknown = "the remote did not answer in " + forgetPatience.String()
	}
	return work, fault.Typed(ctx.Err())
}
