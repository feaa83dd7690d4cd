package lane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/transport"
)

// Setup is the user's setup command. The zero value does nothing.
type Setup struct {
	// Command is run by sh.
	Command string
	// Env holds NAME=VALUE pairs, which travel on stdin.
	Env []string
	// Output, if set, gets the end of what the command printed, once it has ended.
	Output io.Writer
}

// runSetup gives the exit code of a command that failed. Any other error means that its outcome is unknown.
func (s *site) runSetup(ctx context.Context, setup Setup, dir string) (exitCode int, err error) {
	if setup.Command == "" {
		return 0, nil
	}
	var script strings.Builder
	for _, variable := range setup.Env {
		fmt.Fprintf(&script, "export %s\n", quote.Shell(variable))
	}
	fmt.Fprintf(&script, "cd %s && exec /bin/sh -c %s 2>&1\n", quote.Shell(dir), quote.Shell(setup.Command))
	output, err := s.client.Run(ctx, s.Name, `eval "$(cat)"`, []byte(script.String()))
	if setup.Output != nil {
		_, _ = setup.Output.Write(output)
	}
	if exit, ok := errors.AsType[*transport.ExitError](err); ok {
		return exit.Code, fault.New(fault.Failed, CodeSetupFailed, fmt.Sprintf("the setup command exited with status %d", exit.Code),
			"correct it, then run the same command again")
	}
	return 0, err
}
