package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/watch"
)

func (a *app) watchCommand() *cobra.Command {
	var settings settingsFlags
	var options watch.Options
	var pullOnly, pushOnly bool
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Push and pull as files change",
		Long: `Push and pull as files change on either side, until Ctrl-C. Each batch is an
ordinary push or pull, with all their guards. A conflict is named, and the rest
goes on. Other commands work meanwhile. With --json, each line is one event.`,
		Example: "  sow watch\n  sow watch --pull-only\n  sow watch --all-targets --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case a.dryRun:
				return usage("a watch has no dry run", "see what it would start with by `sow status`")
			case options.AllLinks && a.target != "":
				return usage("--all-targets and --target exclude each other", "leave one out")
			case options.Idle <= 0:
				return usage("--idle must be positive", "give a time such as 5m, or use --keep-awake")
			case pullOnly:
				options.Direction = watch.PullOnly
			case pushOnly:
				options.Direction = watch.PushOnly
			}
			options.Yes, options.Report = a.yes, func(e watch.Event) { a.showEvent(e, options.AllLinks) }
			return watch.Run(cmd.Context(), seed.LinkOptions{Dir: a.dir, Name: a.target, Settings: a.settings(&settings)}, options)
		},
	}
	flags := cmd.Flags()
	settings.add(flags)
	flags.BoolVar(&pullOnly, "pull-only", false, "only bring remote changes home")
	flags.BoolVar(&pushOnly, "push-only", false, "only send local changes")
	flags.BoolVar(&options.AllLinks, "all-targets", false, "watch every link of the workspace")
	flags.BoolVar(&options.Poll, "poll", false, "scan both sides every second or so, for a disk that gives no events")
	flags.DurationVar(&options.Idle, "idle", watch.DefaultIdle, "let a Sprite sleep once nothing has changed for `TIME`")
	cmd.MarkFlagsMutuallyExclusive("pull-only", "push-only")
	return cmd
}

// eventLine is one line of `sow watch --json`.
type eventLine struct {
	Schema  int    `json:"schema"`
	Command string `json:"command"`
	watch.Event
	Error *jsonError `json:"error,omitempty"`
}

// showEvent prints an event at once. With several links, each line of text starts with the link's name.
func (a *app) showEvent(e watch.Event, several bool) {
	defer func() { _ = a.out.Flush() }()
	if a.json {
		line := eventLine{Schema: schemaVersion, Command: a.command, Event: e}
		if e.Err != nil {
			line.Error = errorOf(e.Err)
		}
		a.printJSON(line)
		return
	}
	start := e.Time.Format("15:04:05 ")
	if several {
		start += e.Link + ": "
	}
	message := strings.ReplaceAll(e.Message, "\n", " ")
	switch e.Kind {
	case watch.Ready:
		a.tell(start + "Ready: " + message + ". Ctrl-C stops.")
	case watch.Pushed, watch.Pulled:
		a.printBatch(start, e)
	case watch.Attention:
		if !a.quiet || e.Result.Pending() {
			a.say(start + "Left as they are; the rest goes on.")
			a.printProblems(e.Result.Problems)
			a.printNotes(e.Result.Notes)
		}
	case watch.Paused:
		a.printFault(start+"Paused: ", e.Err)
	case watch.Retrying:
		a.printFault(start+"Retrying: ", e.Err)
	case watch.Resumed:
		a.say(start + "Resumed: " + message + ".")
	case watch.Polling:
		a.say(start + "Polling the " + string(e.Side) + " side: " + message + ".")
	case watch.Rescanned:
		a.tell(start + "Rescanned the " + string(e.Side) + " side: " + message + ".")
	case watch.Asleep:
		a.tell(start + "Letting go: " + message + ".")
	case watch.Stopped:
		if e.Err == nil {
			a.tell(start + "Stopped.")
		} else if several {
			a.printFault(start+"Stopped: ", e.Err)
		}
	}
}

func (a *app) printBatch(start string, e watch.Event) {
	if a.quiet {
		return
	}
	if command := map[watch.Kind]string{watch.Pushed: "push", watch.Pulled: "pull"}[e.Kind]; len(e.Result.Changes) > 0 {
		a.say(start + headline(command, e.Result))
		a.printChanges(e.Result.Changes, false)
	} else {
		a.say(start + "No file was changed.")
	}
	a.printNotes(e.Result.Notes)
}

// printFault leaves out a next step that only says to try again, which a watch does by itself.
func (a *app) printFault(start string, e *fault.Error) {
	a.say(start + e.Error())
	next := strings.TrimSuffix(strings.TrimSuffix(e.Next, " to resume"), "run the same command again")
	if next = strings.TrimSuffix(next, ", then "); next != "" {
		a.say("  next: " + next)
	}
}
