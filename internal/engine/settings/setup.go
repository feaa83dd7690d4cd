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
			return nil, fault.New(fault.Usage, "no_variable", "the setup command is to get "+variable+", which is not set here",
				"set it, or give --setup-env NAME=VALUE")
		}
		env[i] += "=" + value
	}
	return env, nil
}

// checkSetup refuses malformed variables.
func checkSetup(s link.Settings) error {
	for _, variable := range s.SetupEnv {
		if name, _, _ := strings.Cut(variable, "="); !config.IsVariableName(name) {
			return fault.New(fault.Usage, "usage", quote.Name(name)+" is not a variable's name", "give --setup-env NAME=VALUE, or NAME")
		}
	}
	return nil
}
