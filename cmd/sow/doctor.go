package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/seed/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:   "doctor [TARGET]",
		Short: "Check both sides, and say how to fix what is wrong",
		Long: `Check this machine, and TARGET or else each of the workspace's links: credentials,
reachability, the agent, git, disk space and watch limits. TARGET is a link's name,
or any target. The agent is installed if it is missing, except with --dry-run.
The exit code is 1 if a check fails.`,
		Example:           "  sow doctor\n  sow doctor sprite://my-agent\n  sow doctor host:ws",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLinks,
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen := a.chosen(a.settings(&settings), a.targets(args))
			findings, err := doctor.Run(cmd.Context(), doctor.Options{Link: chosen, DryRun: a.dryRun})
			return a.conclude(findings, err, func() { a.printChecks(findings.Checks) })
		},
	}
	cmd.Flags().StringVar(&settings.Config, "config", "", "read `FILE` in place of sow.toml")
	settings.addConnection(cmd.Flags())
	return cmd
}

func (a *app) printChecks(checks []doctor.Check) {
	var last string
	for _, c := range checks {
		if a.quiet && c.Status == doctor.OK {
			continue
		}
		heading := "This machine"
		if c.Target != "" {
			heading = name(c.Target)
		}
		if heading != last {
			a.say(heading + ":")
		}
		last = heading
		a.say(fmt.Sprintf("  %-8s %-13s %s", c.Status, strings.ReplaceAll(c.Name, "_", " "), strings.ReplaceAll(c.Detail, "\n", " ")))
		if c.Fix != "" {
			a.say("           fix: " + c.Fix)
		}
	}
}
