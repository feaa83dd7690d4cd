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

	// command is the running subcommand's name, and exit the code so far.
	command string
	exit    int
	// failure, if set, replaces the exit code of sow's own failures.
	failure  int
	out      *bufio.Writer
	progress progress
	// before has the links as they were, if the command was given flags that a link remembers.
	before linksBefore
}

func newApp() *app { return &app{out: bufio.NewWriter(os.Stdout)} }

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

// withLink runs work on the link that the flags name.
func (a *app) withLink(settings seed.Settings, work func(*seed.Link) error) error {
	l, err := seed.Open(a.options(settings))
	if err != nil {
		return err
	}
	defer l.Close()
	return work(l)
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

// confirm refuses unless the user agrees to what is about to happen.
func (a *app) confirm(what string) error {
	if a.dryRun || a.agrees(what+". Go on?") {
		return nil
	}
	return fault.New(fault.Refused, "needs_yes", what+"; nothing was changed", "if that is right, run the same command with --yes")
}

// guarded runs an operation, and again with yes if it would delete too much and the user agrees.
func (a *app) guarded(operation func(yes bool) (*seed.Result, error)) error {
	result, err := operation(a.yes)
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Code == link.CodeMassDeletion && !e.Remote && !a.dryRun && a.agrees(e.Message+". Go on?") {
		result, err = operation(true)
	}
	if err == nil {
		a.showResult(result)
	}
	return err
}

func (a *app) completeLinks(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	links, _ := seed.Links(seed.LinkOptions{Dir: a.dir})
	names := make([]string, len(links))
	for i, l := range links {
		names[i] = l.Name
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
