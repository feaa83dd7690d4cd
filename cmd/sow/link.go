package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) linkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link",
		Short:   "List, edit and forget links",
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
	}, a.linkEditCommand(), a.linkMoveCommand(), a.linkForgetCommand())
	return cmd
}

func (a *app) listLinks() (err error) {
	var result struct {
		Links []seed.LinkInfo `json:"links"`
	}
	if result.Links, err = seed.Links(a.options(seed.Settings{})); err != nil {
		return err
	}
	show(a, &result, func() {
		for _, l := range result.Links {
			a.printLink(l)
			if l.LastSeen != nil && !l.Retired {
				a.tell("  " + describeRemote(*l.LastSeen) + " (seen " + humanize.Time(l.LastSeen.Seen) + ")")
			}
		}
		if len(result.Links) > 1 {
			a.tell("Choose one with --target NAME.")
		}
	})
	return nil
}

func (a *app) printLink(l seed.LinkInfo) {
	s := l.Settings
	words := []string{fmt.Sprintf("%-16s %s", l.Name, name(l.Target))}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, "--"+flag, quote.Word(value))
			}
		}
	}
	if s.Fork {
		words = append(words, "--fork")
	}
	if s.All {
		words = append(words, "--all")
	}
	add("exclude", s.Exclude...)
	add("include", s.Include...)
	add("pull-include", s.PullInclude...)
	add("hold", s.Hold...)
	for _, secret := range s.Secrets {
		add("secret", secret.Local+":"+secret.Remote)
	}
	add("config", s.Config)
	add("history", s.History)
	add("access", s.Access)
	add("rsh", s.RSH)
	add("remote-state", s.RemoteState)
	add("provider-cli", s.ProviderCLI)
	add("setup", s.Setup)
	if awake := s.Sprite.KeepAwake; awake != nil && *awake {
		words = append(words, "--keep-awake")
	}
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

func (a *app) linkEditCommand() *cobra.Command {
	var settings settingsFlags
	var reset bool
	cmd := &cobra.Command{
		Use:               "edit [NAME]",
		Short:             "Change what a link remembers",
		Long:              "Add to a link's selection and options. A path that leaves the selection is\nfrozen: it is not sent, pulled or deleted.",
		Example:           "  sow link edit --pull-include coverage/\n  sow link edit box --reset --exclude '*.log'",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLinks,
		RunE: func(cmd *cobra.Command, args []string) error {
			info, err := seed.Edit(cmd.Context(), a.chosen(a.settings(&settings), args), a.dryRun, func(s *seed.Settings) {
				if reset {
					s.All, s.Exclude, s.Include, s.PullInclude, s.Secrets, s.Config = false, nil, nil, nil, nil, ""
					s.Hold, s.SetupEnv, s.Sprite = nil, nil, seed.SpriteSettings{}
				}
				for flag, value := range map[string]*string{"config": &s.Config, "history": &s.History, "access": &s.Access, "rsh": &s.RSH, "remote-state": &s.RemoteState, "provider-cli": &s.ProviderCLI, "setup": &s.Setup} {
					if cmd.Flags().Changed(flag) {
						*value = ""
					}
				}
				s.All = s.All && !cmd.Flags().Changed("all")
			})
			if err == nil {
				show(a, &info, func() { a.printLink(info) })
			}
			return err
		},
	}
	settings.add(cmd.Flags())
	settings.addSetup(cmd.Flags(), "once, at the next seed")
	cmd.Flags().BoolVar(&reset, "reset", false, "first drop the link's patterns, secrets, Sprite settings, --setup-env, --all and --config")
	return cmd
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
			if err != nil {
				return refusal(a, result, err)
			}
			show(a, result, func() {
				a.printUnpulled(result.Unpulled...)
				a.tell(a.did("Forgot", "forget") + " the link " + result.Link + ". The files on both sides stay.")
			})
			return nil
		},
	}
}

func (a *app) gcCommand() *cobra.Command {
	var undoAge time.Duration
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Show and trim sow's state on this machine",
		Long: `Drop cached content that no baseline needs, and undo data that has expired. Undo
data is kept for 30 days, and that of the last ten pulls whatever its age.`,
		Example: "  sow gc --dry-run\n  sow gc --undo-older-than 24h --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := seed.GCOptions{DryRun: a.dryRun}
			if cmd.Flags().Changed("undo-older-than") {
				if err := a.confirm("this drops, for every workspace, the undo data older than " + undoAge.String()); err != nil {
					return err
				}
				options.UndoAge = &undoAge
			}
			c, err := seed.GC(cmd.Context(), options)
			if err != nil {
				return err
			}
			show(a, c, func() {
				for _, w := range c.Workspaces {
					a.tell(fmt.Sprintf("%s: store %s, undo data %s (%s)", name(cmp.Or(w.Root, "(no link)")), size(w.Store), size(w.Undo), count(w.Undoable, "pull")))
				}
				freed := "Freed " + size(c.Freed)
				if c.DryRun {
					freed = "Nothing was freed, as this is a dry run"
				}
				a.tell(freed + "; sow's state takes " + size(c.Total) + ".")
			})
			return nil
		},
	}
	cmd.Flags().DurationVar(&undoAge, "undo-older-than", 0, "drop all undo data older than `AGE`, such as 24h or 0")
	return cmd
}
