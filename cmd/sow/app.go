package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// app is one run of the command: the flags that every subcommand has, and where it prints.
type app struct {
	dir, target              string
	json, dryRun, yes, quiet bool
	// all is --all-targets, in the subcommands that have it.
	all bool

	// command is the running subcommand's name, and exit the code so far.
	command string
	exit    int
	// failure, if set, replaces the exit code of sow's own failures.
	failure int
	// partial, if set, is the result that goes with a failure in the JSON.
	partial  any
	out      *bufio.Writer
	progress progress
	// before has, by name, each link's flags from before the command, if that was given flags that a link remembers.
	before map[string][]string
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sow",
		Short: "Seed a remote sandbox, keep it current, and bring its edits home",
		Long: `sow copies a project to a remote sandbox, sends only what changes, and brings the
sandbox's edits home without losing one on either side.

Exit codes: 0 done; 1 failed; 2 usage; 3 done, except for paths that need a
decision; 4 refused for safety, with nothing changed.`,
		Example:       "  sow seed . host:ws\n  sow exec --pull -- make test\n  sow diff\n  sow pull",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "run as if started in `DIR`")
	flags.StringVar(&a.target, "target", "", "the `NAME` of the link, if the workspace has several")
	flags.BoolVar(&a.json, "json", false, "print one JSON object")
	flags.BoolVarP(&a.dryRun, "dry-run", "n", false, "say what would happen, and change nothing")
	flags.BoolVarP(&a.yes, "yes", "y", false, "go ahead where sow would ask")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only what needs attention")
	_ = root.RegisterFlagCompletionFunc("target", a.completeLinks)
	groupHelp(root)
	root.AddCommand(a.linkCommand(), a.gcCommand(), a.doctorCommand(), a.serveCommand(), a.versionCommand(), a.manCommand())
	addGroup(root, "Start:", a.seedCommand(), a.cloneCommand())
	addGroup(root, "Work on the remote:", a.execCommand(), a.shellCommand(), a.readCommand(), a.writeCommand())
	addGroup(root, "See what changed:", a.statusCommand(), a.diffCommand(), a.logCommand())
	addGroup(root, "Carry changes:", a.pushCommand(), a.pullCommand(), a.watchCommand(), a.resolveCommand(), a.rescueCommand())
	addGroup(root, "Take something back:", a.undoCommand(), a.restoreCommand(), a.resetCommand())
	addGroup(root, "Sprites:", a.spriteCommand(), a.checkpointCommand(), a.laneCommand())
	addGroup(root, "Faster first runs:", a.cacheCommand(), a.packCommand(), a.agentCommand())
	root.Version = versionLine()
	root.SetVersionTemplate("{{.Version}}\n")
	return root
}

// execute runs a command line, and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	ran := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		a.command = strings.TrimPrefix(cmd.CommandPath(), "sow ")
		// Cobra checks groups of flags only after this.
		ran = cmd.ValidateFlagGroups() == nil && cmd.ValidateRequiredFlags() == nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	a.progress.stop()
	if err != nil && !ran {
		// The flags may not have been read as far as --json.
		own := args
		if end := slices.Index(args, "--"); end >= 0 {
			own = args[:end]
		}
		a.json = slices.Contains(own, "--json")
		err = usage(strings.TrimSpace(err.Error()), "see `"+cmd.CommandPath()+" --help`")
	}
	if err != nil {
		a.fail(err)
	}
	a.sayRemembered()
	if err := a.out.Flush(); err != nil && a.exit == 0 {
		fmt.Fprintln(os.Stderr, "sow:", err)
		return int(fault.Failed)
	}
	return a.exit
}

func usage(message, next string) error { return fault.New(fault.Usage, "usage", message, next) }

// path returns a local path from the command line as the process must open it.
func (a *app) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(a.dir, path)
}

// options chooses the link that the flags name.
func (a *app) options(settings seed.Settings) seed.LinkOptions {
	return seed.LinkOptions{Dir: a.dir, Name: a.target, Settings: settings, Progress: a.meter()}
}

// runE is the body of a command.
type runE = func(*cobra.Command, []string) error

// withOpen runs work on the link that open returns for o.
func withOpen(open func(seed.LinkOptions) (*seed.Link, error), o seed.LinkOptions, work func(*seed.Link) error) error {
	l, err := open(o)
	if err != nil {
		return err
	}
	defer l.Close()
	return work(l)
}

// onLink makes a command of work on the link that the flags name. The arguments, if any, are paths.
func (a *app) onLink(work func(ctx context.Context, l *seed.Link, paths []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		return a.withLinks(seed.Settings{}, args, func(links []*seed.Link, paths []string) error {
			return work(cmd.Context(), links[0], paths)
		})
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// agrees asks a question, if there is a person to ask. --yes answers it.
func (a *app) agrees(question string) bool {
	if a.yes || a.json || !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return a.yes
	}
	a.progress.stop()
	fmt.Fprintf(os.Stderr, "%s [y/N] ", quote.Text(question))
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// guarded runs an operation, and shows its result. If that is refused as a mass deletion, or with
// one of the codes, and the user agrees, it sets the operation's option yes and runs it again.
func (a *app) guarded(yes *bool, operation func() (*seed.Result, error), codes ...string) error {
	result, err := operation()
	e, failed := errors.AsType[*fault.Error](err)
	askable := failed && !e.Remote && !a.dryRun && (e.Code == link.CodeMassDeletion || slices.Contains(codes, e.Code))
	if askable && a.agrees(strings.TrimSuffix(e.Message, "; nothing was changed")+". Go on?") {
		*yes = true
		result, err = operation()
	}
	return a.showResult(result, err)
}

func (a *app) completeLinks(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	links, _ := seed.Links(seed.LinkOptions{Dir: a.dir})
	names := make([]string, len(links))
	for i, l := range links {
		names[i] = l.Name
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
