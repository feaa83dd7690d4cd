package sprites

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// Check implements session.Provider. A setup command must not carry the token, whatever the target.
func (p Provider) Check(s link.Settings) error {
	carried := []string{s.Setup}
	for _, variable := range s.SetupEnv {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			value = os.Getenv(name)
		}
		carried = append(carried, value)
	}
	// Anything shorter is a stand-in for a token, and would match by chance.
	const shortestToken = 16
	for name, token := range map[string]string{
		"SPRITES_TOKEN": os.Getenv("SPRITES_TOKEN"), "SPRITE_TOKEN": os.Getenv("SPRITE_TOKEN"), "the Sprites token": p.Credentials.Token,
	} {
		token = strings.TrimSpace(token)
		if slices.Contains(s.SetupEnv, name) || len(token) >= shortestToken && strings.Contains(strings.Join(carried, "\x00"), token) {
			return fault.New(fault.Usage, "token_in_setup", name+" controls all your Sprites, and is never sent to a remote",
				"leave it out of --setup and --setup-env")
		}
	}
	return checkValues(s.Sprite)
}

// checkValues refuses values that no Sprite can have.
func checkValues(s link.SpriteSettings) error {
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
