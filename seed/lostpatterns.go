package seed

import (
	"context"
	"maps"
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// releaseLostPatterns takes a push's --yes as the word to send what an earlier command found them to hide.
func (p *pusher) releaseLostPatterns(ctx context.Context) error {
	if !p.Yes || p.DryRun || p.seeding || p.Automatic {
		return nil
	}
	return p.Host.Tree.ForgetLostPatterns(ctx)
}

// reviewLostPatterns names what stays home although its .sowignore or sow.toml no longer says so. Patterns that hide nothing end.
func (p *pusher) reviewLostPatterns(ctx context.Context) error {
	hidden := p.selection.HiddenByLostPatterns(p.local)
	for _, file := range slices.Sorted(maps.Keys(hidden)) {
		p.Result.Note("patterns_lost",
			quote.Name(file)+" is gone or has lost lines, perhaps through git; what they hid stays here: "+quote.Some(hidden[file]),
			"if that is to travel, run `sow push --yes`")
	}
	// What this link leaves out by itself, another may still need them for.
	own := p.Settings.Own
	seesAll := p.local != nil && len(own.Exclude)+len(own.PullInclude) == 0 && own.Access != link.NoAccess && own.Config == "" && !own.All
	if hidden == nil || len(hidden) > 0 || !seesAll || p.DryRun || p.Automatic {
		return nil
	}
	return p.Host.Tree.ForgetLostPatterns(ctx)
}
