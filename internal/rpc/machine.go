package rpc

import (
	"context"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/doctor"
)

// This file has the methods that check or prepare a machine, and carry no workspace.

type doctorOptions struct {
	Workspace
	// Target is a link's name, or any target. Without it, each of the workspace's links is checked.
	Target string
	// Config is a file to read in place of sow.toml.
	Config string
	// RSH replaces ssh.
	RSH string
	// RemoteState is sow's state directory on the remote.
	RemoteState string
	// ProviderCLI is the absolute path of the sprite program, for use with no token.
	ProviderCLI string
	// Credentials reach the Sprites API, in place of the environment's.
	Credentials link.Credentials
	// DryRun leaves out the check of the agent, which installs it.
	DryRun bool
}

// Diagnosis is what the checks found.
type Diagnosis struct {
	// Healthy means that no check failed.
	Healthy bool
	doctor.Report
}

func diagnose(ctx context.Context, o doctorOptions) (*Diagnosis, error) {
	chosen := o.options()
	chosen.Name, chosen.Credentials = o.Target, o.Credentials
	chosen.Settings = link.Settings{Config: o.Config, RSH: o.RSH, RemoteState: o.RemoteState, ProviderCLI: o.ProviderCLI}
	report, err := doctor.Run(ctx, doctor.Options{Link: chosen, DryRun: o.DryRun})
	if err != nil {
		return nil, err
	}
	return &Diagnosis{Healthy: report.Healthy(), Report: *report}, nil
}

type installAgentOptions struct {
	Dir string
	seed.AgentOptions
}

func installAgent(ctx context.Context, o installAgentOptions) (*seed.InstalledAgent, error) {
	return seed.InstallAgent(ctx, o.Dir, o.AgentOptions)
}
