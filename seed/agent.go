package seed

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/install"
)

// AgentOptions adjust [InstallAgent].
type AgentOptions struct {
	// Platform is the image's, as in "linux/arm64". Empty is Linux on this machine's architecture.
	Platform string
	// DryRun writes nothing.
	DryRun bool
}

// InstalledAgent is the file that [InstallAgent] wrote.
type InstalledAgent struct {
	Path     string `json:"path"`
	Platform string `json:"platform"`
	Size     int64  `json:"size"`
}

// InstallAgent writes sow's agent into dir, for an image. This release of sow
// then sends none to a remote that has the file in /usr/local/bin, in a
// directory on its PATH, or in its state directory. The file's name holds its
// hash, and must not change.
func InstallAgent(ctx context.Context, dir string, o AgentOptions) (*InstalledAgent, error) {
	if dir == "" {
		return nil, fault.New(fault.Usage, "usage", "no directory was named for the agent", "name one, such as /usr/local/bin")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fault.From(err)
	}
	platform := cmp.Or(o.Platform, "linux/"+runtime.GOARCH)
	agent, err := install.DefaultFinder().Copy(ctx, platform)
	if err == nil && !o.DryRun {
		err = agent.Save(dir)
	}
	if err != nil {
		return nil, fault.From(err)
	}
	return &InstalledAgent{Path: filepath.Join(dir, agent.Name), Platform: platform, Size: int64(len(agent.Content))}, nil
}
