package main

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) diffCommand() *cobra.Command {
	var push, pull, stat bool
	cmd := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show the content that push and pull would change",
		Long: `Show the content that push and pull would change. It changes nothing.

Off a terminal, the output is a patch for git apply: with --pull it fits the local
files, with --push the remote's, and with neither, those of the last sync.
Conflicts and held paths are comments in it, unless they are named.

For a fork, or a remote on another branch, show the remote's work since the sides
agreed, committed or not, less what it was sent.`,
		Example: "  sow diff\n  sow diff --stat src\n  sow diff --pull > agent.patch",
		RunE: func(cmd *cobra.Command, args []string) error {
			terminal := isTerminal(os.Stdout)
			options := pullback.DiffOptions{Binary: !terminal && !stat && !a.json}
			if push {
				options.Only = pullback.ToPush
			} else if pull {
				options.Only = pullback.ToPull
			}
			var d *pullback.Differences
			// The link is closed first, since a pager may take its time.
			err := a.withLink(seed.Settings{}, func(l *seed.Link) (err error) {
				if options.Paths, err = a.inWorkspace(l, args); err == nil {
					d, err = pullback.Diff(cmd.Context(), l, options)
				}
				return err
			})
			if err != nil {
				return err
			}
			for i := 0; stat && i < len(d.Files); i++ {
				d.Files[i].Patch = ""
			}
			printer := diffPrinter{out: a.out, terminal: terminal, stat: stat, named: options.Paths}
			printer.apart = d.Remote != nil && d.Remote.Apart
			printer.colour = terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			show(a, d, func() { printer.print(d.Files) })
			if err := a.out.Flush(); err != nil || a.json {
				return err
			}
			a.out = bufio.NewWriter(os.Stderr)
			a.printRemote(d.Remote)
			a.printRemoteWithheld(d.RemoteWithheld)
			a.printProblems(d.Problems)
			a.printNotes(d.Notes)
			return nil
		},
	}
	cmd.Flags().BoolVar(&push, "push", false, "show only what a push would change on the remote")
	cmd.Flags().BoolVar(&pull, "pull", false, "show only what a pull would change here")
	cmd.Flags().BoolVar(&stat, "stat", false, "count the changed lines, in place of showing them")
	cmd.MarkFlagsMutuallyExclusive("push", "pull")
	return cmd
}

// The colours of a diff, as a terminal numbers them.
const (
	plain  = ""
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

type diffPrinter struct {
	out                    *bufio.Writer
	terminal, colour, stat bool
	// apart means that the changes are the remote's own work.
	apart bool
	named []string
}

func (p diffPrinter) print(files []pullback.FileDiff) {
	var heading string
	var insertions, deletions int
	for _, file := range files {
		if now := p.heading(file); now != heading {
			heading = now
			p.line(yellow, "# "+heading)
		}
		insertions, deletions = insertions+file.Insertions, deletions+file.Deletions
		if !p.stat && file.Size >= notable {
			p.line(yellow, "# "+sized(file.Change))
		}
		switch {
		case p.stat && file.Binary:
			p.line(plain, fmt.Sprintf("  %-9s %-15s %s", file.Action, "binary", sized(file.Change)))
		case p.stat:
			p.line(plain, fmt.Sprintf("  %-9s +%-6d -%-6d %s", file.Action, file.Insertions, file.Deletions, sized(file.Change)))
		default:
			p.patch(file)
		}
	}
	if p.stat && len(files) > 0 {
		p.line(plain, count(len(files), "file")+", "+count(insertions, "insertion")+", "+count(deletions, "deletion"))
	}
}

func (p diffPrinter) heading(file pullback.FileDiff) string {
	switch {
	case p.apart && file.Waits != "":
		return "The remote's work, " + string(file.Waits)
	case p.apart:
		return "The remote's work"
	case file.Waits == link.Held:
		return "Held: from the local version to the remote's"
	case file.Waits != "":
		return "In conflict: from the local version to the remote's"
	}
	return "To " + string(file.Direction)
}

func (p diffPrinter) patch(file pullback.FileDiff) {
	// Applying the patch must not do what a pull would refuse to.
	inert := file.Waits != "" && !p.terminal && !slices.Contains(p.named, string(file.Path))
	if !inert && !p.terminal {
		_, _ = p.out.WriteString(string(file.Patch))
		return
	}
	inHunk := false
	for line := range strings.Lines(string(file.Patch)) {
		line = strings.TrimSuffix(line, "\n")
		inHunk = inHunk && !strings.HasPrefix(line, "diff ")
		switch {
		case inert:
			p.line(plain, "# "+line)
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			p.line(cyan, line)
		case !inHunk:
			p.line(bold, line)
		default:
			p.line(map[byte]string{'+': green, '-': red}[line[0]], line)
		}
	}
}

func (p diffPrinter) line(colour, text string) {
	if p.terminal {
		text = quote.Text(text)
	}
	if p.colour && colour != plain {
		text = "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(p.out, text)
}
