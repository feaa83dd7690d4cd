package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// ValidateSprite refuses values that no Sprite can have.
func ValidateSprite(s link.SpriteSettings) error {
	bad := func(message, next string) error { return fault.New(fault.Usage, "usage", message, next) }
	switch {
	case min(s.RAMMB, s.CPUs, s.StorageGB) < 0:
		return bad("a Sprite's size is negative", "give a whole number from 1 up")
	case min(s.RequestTimeout, s.WakeTimeout, *cmp.Or(s.MaxRunAfterDisconnect, new(time.Duration))) < 0:
		return bad("a Sprites timeout is negative", "give a positive duration, such as 120s")
	case !slices.Contains([]string{"", "default", "dev"}, s.Runtime):
		return bad(quote.Name(s.Runtime)+" is not a runtime", "use default or dev")
	case !slices.Contains([]string{"", "agent", "session", "shared"}, s.Scope):
		return bad(quote.Name(s.Scope)+" is not a scope", "use agent, session or shared")
	}
	return nil
}
