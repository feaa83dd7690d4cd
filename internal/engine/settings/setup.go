package settings

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
)

// Setup is the command that a seed runs once.
type Setup struct {
	Command string
	// variables holds NAME=VALUE, or NAME for one of this process's.
	variables []string
}

// SetupOf returns the setup that the link's own settings, or else file, ask for.
func SetupOf(own link.Settings, file config.Setup) Setup {
	setup := Setup{Command: cmp.Or(own.Setup, file.Command)}
	for _, name := range slices.Sorted(maps.Keys(file.Env)) {
		setup.variables = append(setup.variables, name+"="+file.Env[name])
	}
	setup.variables = append(setup.variables, own.SetupEnv...)
	return setup
}

// Environment returns the command's NAME=VALUE pairs, of which the last for a name counts.
func (s Setup) Environment() ([]string, error) {
	env := slices.Clone(s.variables)
	for i, variable := range env {
		if strings.Contains(variable, "=") {
			continue
		}
		value, ok := os.LookupEnv(variable)
		if !ok {
			return nil, fault.New(fault.Usage, "no_variable", "the setup command is to get "+variable+", which is not set here", "set it, or give --setup-env NAME=VALUE")
		}
		env[i] += "=" + value
	}
	return env, nil
}

// checkSetup refuses malformed variables, and a setup that would carry the Sprites token.
func checkSetup(s link.Settings) error {
	carried := []string{s.Setup}
	for _, variable := range s.SetupEnv {
		name, value, given := strings.Cut(variable, "=")
		if !config.IsVariableName(name) {
			return fault.New(fault.Usage, "usage", quote.Name(name)+" is not a variable's name", "give --setup-env NAME=VALUE, or NAME")
		}
		if !given {
			value = os.Getenv(name)
		}
		carried = append(carried, value)
	}
	// Anything shorter is a stand-in for a token, and would match by chance.
	const shortestToken = 16
	for _, name := range []string{"SPRITES_TOKEN", "SPRITE_TOKEN"} {
		token := strings.TrimSpace(os.Getenv(name))
		if slices.Contains(s.SetupEnv, name) || len(token) >= shortestToken && strings.Contains(strings.Join(carried, "\x00"), token) {
			return fault.New(fault.Usage, "token_in_setup", name+" controls all your Sprites, and is never sent to a remote", "leave it out of --setup and --setup-env")
		}
	}
	return nil
}
