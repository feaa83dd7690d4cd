package session

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sow/sow/internal/config"
	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/link"
	"github.com/sow/sow/internal/quote"
)

// Setup is the command that a seed runs once, with its NAME=VALUE pairs, of which the last for a name counts.
type Setup struct {
	Command string
	Env     []string
}

// SetupOf returns the setup that settings, or else file, ask for.
func SetupOf(settings link.Settings, file config.Setup) (Setup, error) {
	setup := Setup{Command: cmp.Or(settings.Setup, file.Command)}
	for _, name := range slices.Sorted(maps.Keys(file.Env)) {
		setup.Env = append(setup.Env, name+"="+file.Env[name])
	}
	for _, variable := range settings.SetupEnv {
		if !strings.Contains(variable, "=") {
			value, ok := os.LookupEnv(variable)
			if !ok {
				return setup, fault.New(fault.Usage, "no_variable", "the setup command is to get "+variable+", which is not set here", "set it, or give --setup-env NAME=VALUE")
			}
			variable += "=" + value
		}
		setup.Env = append(setup.Env, variable)
	}
	return setup, nil
}

func checkSetupEnv(variables []string) error {
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		if valid, _ := regexp.MatchString(`^[A-Za-z_][A-Za-z0-9_]*$`, name); !valid {
			return fault.New(fault.Usage, "usage", quote.Name(name)+" is not a variable's name", "give --setup-env NAME=VALUE, or NAME")
		}
		if name == "SPRITES_TOKEN" || name == "SPRITE_TOKEN" {
			return fault.New(fault.Usage, "usage", name+" controls all your Sprites, and is never sent to one", "leave that --setup-env out")
		}
	}
	return nil
}
