package main

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

func (a *app) cloneCommand() *cobra.Command {
	var settings settingsFlags
	var linkName string
	cmd := &cobra.Command{
		Use:   "clone TARGET [DIR]",
		Short: "Start from a project that is on a remote",
		Long: `Copy the project at TARGET to the new directory DIR, and link the two. DIR is
named after the target's directory by default.

It brings the files that a pull would, and of a git repository the history,
branch and staged changes. No hook or setting comes along. Files that tools run
unasked are held until "sow resolve --remote". Run again, it resumes.`,
		Example: "  sow clone host:ws\n  sow clone sprite://my-agent project",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.dryRun {
				return usage("a clone cannot be previewed", "run it without --dry-run: it writes only to a new directory")
			}
			dir, err := cloneDir(args)
			if err != nil {
				return err
			}
			o := a.options(a.settings(&settings))
			o.Name, o.Dir = linkName, a.path(dir)
			if _, err := os.Lstat(o.Dir); errors.Is(err, fs.ErrNotExist) {
				if err := os.MkdirAll(o.Dir, 0o777); err != nil {
					return err
				}
				// This removes it only if nothing came.
				defer func() { _ = os.Remove(o.Dir) }()
			}
			l, err := seed.Join(o, a.targets(args)[0])
			if err != nil {
				return err
			}
			defer l.Close()
			result, err := pullback.Clone(cmd.Context(), l, pullback.CloneOptions{Yes: a.yes})
			return a.conclude(result, err, func() {
				a.tell("Cloned " + name(result.Target) + " into " + quote.Name(dir) + ": " + count(result.Added, "file") + ", " + size(result.Bytes) + ".")
				a.printRemoteWithheld(result.RemoteWithheld)
				a.printProblems(result.Problems)
				a.printNotes(result.Notes)
				if result.Pending() {
					a.say("Run those commands in " + quote.Name(dir) + ".")
				}
			})
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().StringVar(&linkName, "name", "", "the link's short `NAME` (default: the host's)")
	return cmd
}

// cloneDir returns the directory that was given, or else the last name of the target's.
func cloneDir(args []string) (string, error) {
	target, err := transport.ParseTarget(args[0])
	if len(args) > 1 || err != nil {
		return args[len(args)-1], err
	}
	switch dir := path.Base(target.Path); dir {
	case ".", "..", "/", "~":
		return "", usage(quote.Name(args[0])+" gives no name for the new directory",
			"add one, as in `sow clone "+quote.Word(args[0])+" project`")
	default:
		return dir, nil
	}
}
