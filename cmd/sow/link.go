package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) linkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link",
		Short:   "List, edit, rename and forget links",
		Example: "  sow link list\n  sow link edit --exclude '*.log'\n  sow link forget old-box",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.listLinks() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the workspace's links, waking none",
		Example: "  sow link list",
		Args:    cobra.NoArgs,
		RunE:    cmd.RunE,
	}, a.linkEditCommand(), a.linkRenameCommand(), a.linkMoveCommand(), a.linkForgetCommand())
	return cmd
}

func (a *app) listLinks() error {
	links, err := seed.Links(a.options(seed.Settings{}))
	result := struct {
		Links []seed.LinkInfo `json:"links"`
	}{links}
	return a.conclude(result, err, func() {
		for _, l := range links {
			a.printLink(l)
			if l.LastSeen != nil && !l.Retired {
				a.tell("  " + describeRemote(*l.LastSeen) + " (seen " + humanize.Time(l.LastSeen.Seen) + ")")
			}
		}
		if len(links) > 1 {
			a.tell("Choose one with --target NAME, or ask them all with `sow status --all-targets`.")
		}
	})
}

func (a *app) printLink(l seed.LinkInfo) {
	words := append([]string{fmt.Sprintf("%-16s %s", l.Name, name(l.Target))}, rememberedFlags(l.Settings)...)
	if l.Retired {
		words = append(words, "(retired: its remote is gone)")
	}
	a.say(strings.Join(words, " "))
}

// chosen returns the options for the link that an argument, or else --target, names.
func (a *app) chosen(settings seed.Settings, args []string) seed.LinkOptions {
	o := a.options(settings)
	if len(args) > 0 {
		o.Name = args[0]
	}
	return o
}

func (a *app) linkRenameCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rename OLD NEW",
		Short:             "Give a link another name",
		Long:              "Rename a link, and its git refs under sow/OLD. It keeps its settings and undo data.",
		Example:           "  sow link rename ws2 parser-agent",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeLinks,
		RunE: func(cmd *cobra.Command, args []string) error {
			info, err := seed.RenameLink(cmd.Context(), a.chosen(seed.Settings{}, args), seed.RenameLinkOptions{To: args[1], DryRun: a.dryRun})
			return a.conclude(&info, err, func() { a.tell(a.did("Renamed", "rename") + " the link " + args[0] + " to " + info.Name + ".") })
		},
	}
}

func (a *app) linkForgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "forget [NAME]",
		Short:             "Drop a link, its baseline and its undo data",
		Long:              "Drop a link. Work that has not been pulled is named first. The files on both\nsides stay; `sow seed --adopt` links them again.",
		Example:           "  sow link forget old-box --yes",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLinks,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := pullback.Forget(cmd.Context(), a.chosen(seed.Settings{}, args), a.consent())
			return a.showDiscarded(result, result.Unpulled, err, a.did("Forgot", "forget")+" the link "+result.Link+". The files on both sides stay.")
		},
	}
}

func (a *app) linkMoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "move OLD",
		Short: "Bring the links of a workspace that was moved here",
		Long: `Give this directory the links that the path OLD had, with their settings and undo
data. A workspace that was only renamed needs no command: sow knows it again.`,
		Example: "  sow link move ~/old/project",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			moved, err := seed.MoveLinks(cmd.Context(), a.options(seed.Settings{}), seed.MoveOptions{From: args[0], DryRun: a.dryRun})
			return a.conclude(moved, err, func() {
				a.tell(a.did("Moved", "move") + " " + count(len(moved.Links), "link") + " from " + name(moved.From) + " to " + name(moved.To) +
					": " + strings.Join(moved.Links, ", ") + ".")
			})
		},
	}
}
