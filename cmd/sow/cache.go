package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (f *settingsFlags) addCache(flags *pflag.FlagSet) {
	flags.StringVar(&f.Cache, "cache", "", "have new remotes download from `s3://BUCKET/PREFIX`, or from none (default: $SOW_CACHE)")
}

func (a *app) cacheCommand() *cobra.Command {
	return group("cache", "Fill and prune the store that new remotes download from",
		a.cachePushCommand(), a.cacheStatusCommand(), a.cachePruneCommand())
}

// inDirectory returns the options for the directory that args name, or else the current one.
func (a *app) inDirectory(settings *settingsFlags, args []string) seed.LinkOptions {
	o := a.options(a.settings(settings))
	if len(args) > 0 {
		o.Dir = a.path(args[0])
	}
	return o
}

// onDirectory makes a command of work on the directory that its argument names, which needs no link.
func (a *app) onDirectory(settings *settingsFlags, work func(context.Context, *seed.Link) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		return withOpen(seed.OpenForPack, a.inDirectory(settings, args), func(l *seed.Link) error { return work(cmd.Context(), l) })
	}
}

// addCached adds the flags that decide what a cache gets.
func (f *settingsFlags) addCached(flags *pflag.FlagSet) {
	f.addCache(flags)
	f.addSelection(flags)
	flags.StringVar(&f.History, "history", "", "how much git history seeds will send: `N`, all or none")
}

func (a *app) cachePushCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.CachePushOptions
	cmd := &cobra.Command{
		Use:   "push [DIR]",
		Short: "Upload what seeds of a directory will need",
		Long: `Upload the agent, the git packs and the files that a seed of DIR would put in the
cache. Of a checkout, only committed content goes there, and no secret ever does.
Run it in CI, and nobody's first seed of that commit has to upload.`,
		Example: "  sow cache push --cache s3://team-cache/sow",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onDirectory(&settings, func(ctx context.Context, l *seed.Link) error {
			options.DryRun = a.dryRun
			use, err := seed.CachePush(ctx, l, options)
			return a.conclude(use, err, func() {
				did := "Uploaded " + amount(use.Uploaded)
				if a.dryRun {
					did = "Would upload " + count(use.Missing, "object")
				}
				a.tell(did + " to " + use.Address + ", which had " + amount(use.Found) + ".")
			})
		}),
	}
	settings.addCached(cmd.Flags())
	cmd.Flags().StringArrayVar(&options.Platforms, "platform", nil, "upload the agent for `OS/ARCH` (default: Linux on this architecture)")
	return cmd
}

func (a *app) cacheStatusCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "status [DIR]",
		Short:   "Show what the cache holds, and what it lacks of a directory",
		Example: "  sow cache status --cache s3://team-cache/sow",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onDirectory(&settings, func(ctx context.Context, l *seed.Link) error {
			status, err := seed.CacheStatus(ctx, l)
			return a.conclude(status, err, func() {
				a.say(status.Address + " holds " + amount(status.Total) + ".")
				a.say(fmt.Sprintf("For this workspace it has %s, and lacks %d.", amount(status.Found), status.Missing))
			})
		}),
	}
	settings.addCached(cmd.Flags())
	return cmd
}

func (a *app) cachePruneCommand() *cobra.Command {
	var settings settingsFlags
	var days uint16
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove the objects that no seed has used lately",
		Long: `Remove sow's objects that no seed or cache push has used for some days. Nothing else
in the bucket is touched. A seed that loses an object meanwhile sends it over its link.`,
		Example: "  sow cache prune --days 7 --cache s3://team-cache/sow",
		Args:    cobra.NoArgs,
		RunE: a.onDirectory(&settings, func(ctx context.Context, l *seed.Link) error {
			options := seed.CachePruneOptions{OlderThan: time.Duration(days) * 24 * time.Hour, All: days == 0, DryRun: a.dryRun}
			pruned, err := seed.CachePrune(ctx, l, options)
			return a.conclude(pruned, err, func() {
				removed := a.did("Removed", "remove") + " " + amount(pruned.Removed)
				a.tell(removed + " from " + pruned.Address + ", leaving " + amount(pruned.Kept) + ".")
			})
		}),
	}
	settings.addCache(cmd.Flags())
	cmd.Flags().Uint16Var(&days, "days", 30, "keep what was used in the last `N` days; 0 removes all")
	return cmd
}

func amount(a link.CacheAmount) string {
	return count(a.Objects, "object") + " (" + size(a.Bytes) + ")"
}

// printCache says what a seed's remote got from the cache.
func (a *app) printCache(use *link.CacheUse) {
	if use != nil && use.Downloaded.Objects+use.Uploaded.Objects > 0 {
		a.tell("The remote took " + size(use.Downloaded.Bytes) + " from the cache; " + size(use.Uploaded.Bytes) + " had to be uploaded.")
	}
}
