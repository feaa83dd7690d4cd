package main

import (
	"context"
	"reflect"
	"strings"

	"github.com/sow/sow/seed"
	"github.com/spf13/cobra"
)

func (a *app) linkEditCommand() *cobra.Command {
	var settings settingsFlags
	var reset, remove bool
	cmd := &cobra.Command{
		Use:   "edit [NAME]",
		Short: "Change what a link remembers",
		Long: `Add to a link's selection and options, or with --remove, drop those that are
given. A path that leaves the selection is frozen: it is not sent, pulled or deleted.`,
		Example: `  sow link edit --pull-include coverage/
  sow link edit --remove --secret .env
  sow link edit box --reset --exclude '*.log'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLinks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if remove {
				return a.removeSettings(cmd.Context(), a.chosen(seed.Settings{}, args), a.settings(&settings))
			}
			info, err := seed.Edit(cmd.Context(), a.chosen(a.settings(&settings), args), a.dryRun, func(s *seed.Settings) {
				if reset {
					s.All, s.Exclude, s.Include, s.PullInclude, s.Secrets, s.Config = false, nil, nil, nil, nil, ""
					s.Hold, s.SetupEnv, s.Sprite = nil, nil, seed.SpriteSettings{}
				}
				for flag, value := range map[string]*string{
					"config": &s.Config, "history": &s.History, "access": &s.Access, "setup": &s.Setup,
					"rsh": &s.RSH, "remote-state": &s.RemoteState, "provider-cli": &s.ProviderCLI, "cache": &s.Cache,
				} {
					if cmd.Flags().Changed(flag) {
						*value = ""
					}
				}
				s.All = s.All && !cmd.Flags().Changed("all")
			})
			return a.conclude(&info, err, func() { a.printLink(info) })
		},
	}
	settings.add(cmd.Flags())
	settings.addSetup(cmd.Flags(), "once, at the next seed")
	cmd.Flags().BoolVar(&reset, "reset", false,
		"first drop the link's patterns, secrets, Sprite settings, --setup-env, --all and --config")
	cmd.Flags().BoolVar(&remove, "remove", false, "drop the other flags that are given, in place of adding them")
	cmd.MarkFlagsMutuallyExclusive("remove", "reset")
	return cmd
}

// removeSettings drops settings from a link, if it has them all.
func (a *app) removeSettings(ctx context.Context, o seed.LinkOptions, unwanted seed.Settings) error {
	if reflect.ValueOf(unwanted).IsZero() {
		return usage("--remove is given nothing to drop", "add the flags, as in `sow link edit --remove --exclude '*.log'`")
	}
	var missing []string
	info, err := seed.Edit(ctx, o, a.dryRun, func(s *seed.Settings) {
		rest := *s
		if missing = rest.Remove(unwanted); len(missing) == 0 {
			*s = rest
		}
	})
	if err == nil && len(missing) > 0 {
		return usage("the link "+info.Name+" does not have "+strings.Join(missing, ", ")+"; nothing was changed",
			"see what it has with `sow link list`")
	}
	return a.conclude(&info, err, func() { a.printLink(info) })
}
