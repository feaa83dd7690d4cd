package main

import (
	"github.com/spf13/cobra"

	"github.com/sow/sow/seed"
)

func (a *app) agentCommand() *cobra.Command {
	var options seed.AgentOptions
	install := &cobra.Command{
		Use:   "install DIR",
		Short: "Put the agent in an image, so that seeds need not send it",
		Long: `Write sow's agent into DIR. This release of sow sends no agent to a remote that has
that file in /usr/local/bin, in a directory on its PATH, or in its state directory.
The file's name holds its hash, and must not change.`,
		Example: "  sow agent install /usr/local/bin\n  sow agent install image/bin --platform linux/arm64",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.DryRun = a.dryRun
			agent, err := seed.InstallAgent(cmd.Context(), a.path(args[0]), options)
			return a.conclude(agent, err, func() {
				a.tell(a.did("Wrote", "write") + " " + agent.Path + ", the agent for " + agent.Platform + ".")
			})
		},
	}
	install.Flags().StringVar(&options.Platform, "platform", "", "the image's `OS/ARCH` (default: Linux on this architecture)")
	return group("agent", "Prepare images with sow's agent", install)
}
