package main

import (
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/spf13/cobra"
)

func (a *app) shellCommand() *cobra.Command {
	// A conflict is no reason to keep a person from looking at the remote.
	run := runFlags{terminal: true, RunOptions: pullback.RunOptions{AllowConflicts: true}}
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Push, then open a terminal in the remote workspace",
		Long: `Push, then start the remote user's login shell in a terminal, in the directory
that matches the current one. Other commands and a watch work meanwhile.

The remote's output reaches your terminal unescaped, as with ssh.`,
		Example: "  sow shell\n  sow shell --pull",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := a.runRequest(&run, []string{"/bin/sh", "-c", `exec "${SHELL:-/bin/sh}" -l`})
			if err != nil {
				return err
			}
			ctx, release := outliveTerminal(cmd.Context())
			defer release()
			return a.execOnLink(ctx, seed.Settings{}, request)
		},
	}
	a.addRunFlags(cmd, &run)
	return cmd
}
