package rpc

import (
	"context"
	"io"
	"time"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed/sprites"
)

type ephemeralOptions struct {
	Workspace
	Command
	// CommandEnv is added to the Sprite's environment. It travels only in the stream.
	CommandEnv map[string]string
	// CommandDir is where the command runs: relative to the remote workspace, or absolute, or starting with ~/.
	CommandDir string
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
	workspace := o.options()
	workspace.Settings, workspace.Credentials, workspace.Progress = o.Settings, o.Credentials, throttled(o.Progress)
	request := ExecOptions{Command: o.Command, Env: o.CommandEnv, Dir: o.CommandDir, Pull: true, Yes: o.Yes}
	var sprite *sprites.Ephemeral
	ran, err := s.client.run(ctx, request, func(run pullback.RunOptions) (*pullback.RunResult, error) {
		options := sprites.EphemeralOptions{RunOptions: run, SetupOutput: o.SetupOutput, SetupTimeout: o.SetupTimeout}
		steps, err := sprites.RunEphemeral(ctx, workspace, options)
		sprite = steps.Sprite
		return &steps.RunResult, err
	})
	if err != nil {
		return nil, unfinished{error: err, ran: ran, sprite: sprite}
	}
	return &RanEphemeral{Ran: *ran, Sprite: *sprite}, nil
}
