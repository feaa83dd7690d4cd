package rpc

import (
	"context"
	"io"
	"time"

	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed/sprites"
)

type ephemeralOptions struct {
	Workspace
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// CommandEnv is added to the Sprite's environment. It travels only in the stream.
	CommandEnv map[string]string
	// CommandDir is where the command runs: relative to the remote workspace, or absolute, or starting with ~/.
	CommandDir string
	// Timeout ends the command's process group.
	Timeout time.Duration
	// Stdin is the command's input.
	Stdin io.Reader
	// Stdout and Stderr get the exact bytes as they come. The command waits while they are busy.
	Stdout, Stderr io.Writer
	// Terminal gives the command one. All its output then goes to Stdout.
	Terminal *shape.Handle
	// Capture is how many bytes of each stream the result keeps, half from its start and half from its end. The default is 1 MiB.
	Capture *int
	// Yes destroys the Sprite even with work that no pull brings home, and allows the pull to delete most files.
	Yes bool
	// SetupOutput gets what the setup command prints.
	SetupOutput io.Writer
	// SetupTimeout ends the setup command.
	SetupTimeout time.Duration
	Settings     link.Settings
	// Credentials reach the Sprites API, in place of the environment's.
	Credentials link.Credentials
	// Progress is told how the seed and the pull go.
	Progress func(link.Progress)
}

// RanEphemeral is how a command ended on a Sprite of its own. Its push is the seed.
type RanEphemeral struct {
	Ran
	// Sprite says whether it was destroyed, or why it was kept.
	Sprite sprites.Ephemeral
}

func (s *server) execEphemeral(ctx context.Context, o ephemeralOptions) (*RanEphemeral, error) {
	cmd, err := s.client.newCommand(ctx, ExecOptions{
		Args: o.Args, Env: o.CommandEnv, Dir: o.CommandDir, Timeout: o.Timeout,
		Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, Terminal: o.Terminal,
		Capture: o.Capture, Pull: true, Yes: o.Yes,
	})
	if err != nil {
		return nil, err
	}
	workspace := o.options()
	workspace.Settings, workspace.Credentials = o.Settings, o.Credentials
	if o.Progress != nil {
		workspace.Progress = throttled(o.Progress)
	}
	run := sprites.EphemeralOptions{RunOptions: cmd.options, SetupOutput: o.SetupOutput, SetupTimeout: o.SetupTimeout}
	steps, err := sprites.RunEphemeral(ctx, workspace, run)
	ran := cmd.outcome(&steps.RunResult)
	if err != nil {
		return nil, unfinished{error: err, ran: ran, sprite: steps.Sprite}
	}
	return &RanEphemeral{Ran: *ran, Sprite: *steps.Sprite}, nil
}
