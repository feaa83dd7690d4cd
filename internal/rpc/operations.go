package rpc

import (
	"context"
	"io"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/doctor"
)

// This file gives the shape of a method to the functions of the Go API that have another.

// Hello has the server's versions.
type Hello struct {
	// Protocol changes when a method or a field goes, or changes its meaning.
	Protocol int
	// Version is that of sow.
	Version string
}

func (s *server) hello(context.Context, None) (Hello, error) {
	return Hello{Protocol: Protocol, Version: s.version}, nil
}

func withNoOptions[R any](f func(context.Context, *link.Link) (R, error)) func(context.Context, *link.Link, None) (R, error) {
	return func(ctx context.Context, l *link.Link, _ None) (R, error) { return f(ctx, l) }
}

func pullBranch(ctx context.Context, l *link.Link, o struct{ Branch string }) (*pullback.Review, error) {
	return pullback.PullBranch(ctx, l, o.Branch)
}

func log(_ context.Context, l *link.Link, _ None) ([]pullback.Operation, error) {
	return pullback.Log(l)
}

type packOptions struct {
	Output io.Writer
	seed.PackOptions
}

func pack(ctx context.Context, l *link.Link, o packOptions) (*link.Result, error) {
	return seed.Pack(ctx, l, o.Output, o.PackOptions)
}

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
