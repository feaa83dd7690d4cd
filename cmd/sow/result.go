package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// listed is how many lines of one list are printed, unless the list is what was asked for.
const listed = 20

// notable is the size from which a file's is printed beside its name.
const notable = 100_000

func name(path link.Path) string { return quote.Name(string(path)) }

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// showResult concludes a command with what its operation returned.
func (a *app) showResult(r *link.Result, err error) error {
	return a.conclude(r, err, func() { a.printResult(a.command, r) })
}

func (a *app) printResult(command string, r *link.Result) {
	if !a.quiet {
		a.printChanges(r.Changes, r.DryRun)
		a.say(headline(command, r))
		a.printCache(r.Cache)
		if r.Git != nil && r.DryRun {
			a.say("Git, without --dry-run: " + r.Git.String() + ".")
		} else if r.Git != nil {
			a.say("Git: " + r.Git.String() + ".")
		}
		a.printRemote(r.Remote)
		if line := sequel(a.command, r); line != "" {
			a.say(line)
		}
		a.printHome(r.Home)
		a.printRemoteWithheld(r.RemoteWithheld)
	}
	a.printProblems(r.Problems)
	// The line about git has said that.
	a.printNotes(slices.DeleteFunc(slices.Clone(r.Notes), func(n link.Note) bool { return n.Code == "git_moved" && r.Git != nil }))
}

func (a *app) printRemote(state *link.RemoteState) {
	if state != nil && state.Apart {
		a.tell(describeRemote(*state))
	}
}

func describeRemote(state link.RemoteState) string {
	switch {
	case state.Fork:
		return "Fork: " + state.String()
	case state.Apart:
		return "Apart: " + state.String()
	}
	return "Mirror: " + state.String()
}

// sequel says what a pull or an undo has left to do, if that is not plain.
func sequel(command string, r *link.Result) string {
	switch {
	case r.DryRun:
	case r.Remote != nil && r.Remote.Apart, r.Git != nil && r.Git.Action == link.MergeOpen:
	case command == "pull" && r.Git != nil && r.Git.Action == link.MergeMade:
		return "The remote gets the merge with the next `sow push`."
	case command == "pull" && r.Merged > 0:
		return "The remote gets the merged files with the next `sow push`."
	case command == "restore" && len(r.Changes) > 0:
		return "These are local edits, which the next `sow push` sends."
	case command == "undo" && !slices.ContainsFunc(r.Notes, undidNoPull):
		return "The remote keeps its work, and the next `sow pull` brings it again."
	}
	return ""
}

func undidNoPull(n link.Note) bool {
	return n.Code == link.CodeMergeUndone || n.Code == link.NoteRestoreUndone
}

// tally names the counts that are not zero, as in "2 added, 1 deleted".
func tally(c link.Counts) string {
	var parts []string
	for _, part := range []struct {
		n    int
		what string
	}{{c.Added, "added"}, {c.Modified, "modified"}, {c.Merged, "merged"}, {c.Deleted, "deleted"}} {
		if part.n > 0 {
			parts = append(parts, humanize.Comma(int64(part.n))+" "+part.what)
		}
	}
	return strings.Join(parts, ", ")
}

func headline(command string, r *link.Result) string {
	what, target := tally(r.Counts), name(r.Target)
	if what == "" && len(r.Changes) > 0 {
		what = count(len(r.Changes), "directory")
	}
	if r.Bytes >= notable {
		what += ", " + size(r.Bytes)
	}
	if r.Seeded {
		command, what = "first", count(r.Added+r.Modified, "file")+", "+size(r.Bytes)
	}
	words := map[string][3]string{
		"first":   {"Seeded " + target, "Would seed " + target},
		"seed":    {"Pushed to " + target, "Would push to " + target, "Nothing to push to " + target + "."},
		"push":    {"Pushed to " + target, "Would push to " + target, "Nothing to push to " + target + "."},
		"pull":    {"Pulled from " + target, "Would pull from " + target, "Nothing to pull from " + target + "."},
		"resolve": {"Resolved", "Would resolve", "Resolved; no local file changes."},
		"restore": {"Restored", "Would restore", "Nothing to restore: the files are at those versions."},
		"reset":   {"Reset " + target, "Would reset " + target, "The files of " + target + " match already."},
		"undo":    {"Undone", "Would undo", "Undone; no local file changes."},
	}[command]
	switch {
	case what == "" && (r.Pending() || aboutGit(r) && (command == "pull" || command == "push" || command == "seed")):
		return "No file was changed."
	case what == "" && r.DryRun && (command == "resolve" || command == "undo"):
		return words[1] + ", and change no local file."
	case what == "":
		return words[2]
	case r.DryRun:
		return words[1] + ": " + what + "."
	case r.Sent+r.Received == 0:
		return words[0] + ": " + what + "."
	}
	return fmt.Sprintf("%s: %s (%s over the link, %.2f s).", words[0], what, size(r.Sent+r.Received), r.Seconds)
}

// aboutGit reports that a result has more to tell than files, so that "nothing" would be wrong.
func aboutGit(r *link.Result) bool {
	return r.Git != nil || r.Remote != nil && r.Remote.HasWork() || slices.ContainsFunc(r.Notes, func(n link.Note) bool {
		return slices.Contains([]string{"git_moved", "git_fetched", "git_tag", "git_to_pull", "git_to_push", link.CodeFork}, n.Code)
	})
}

// sized names a change's path, with its size if that is notable.
func sized(c link.Change) string {
	if c.Size < notable {
		return name(c.Path)
	}
	return name(c.Path) + " (" + size(c.Size) + ")"
}

// printChanges lists changes. A directory is left out where its contents speak for it.
func (a *app) printChanges(changes []link.Change, all bool) {
	var shown []*link.Change
	for i, c := range changes {
		hasContents := i+1 < len(changes) && manifest.Within(string(changes[i+1].Path), string(c.Path))
		if c.Type != "directory" || c.Action == link.Modified || !hasContents {
			shown = append(shown, &changes[i])
		}
	}
	printList(a, shown, all, func(c *link.Change) string {
		path := sized(*c)
		if c.Type == "directory" {
			path += "/"
		}
		return fmt.Sprintf("  %-9s %s", c.Action, path)
	})
}

func (a *app) printLines(lines []string, all bool) {
	printList(a, lines, all, func(line string) string { return line })
}

// printList prints a line for each of the first items, and counts the rest.
func printList[T any](a *app, items []T, all bool, line func(T) string) {
	for i, item := range items {
		if i == listed && !all && len(items) > listed+1 {
			a.say("  ... and " + humanize.Comma(int64(len(items)-listed)) + " more")
			return
		}
		a.say(line(item))
	}
}

func names(paths []link.Path) string { return quote.List(paths, 8) }

func (a *app) printHome(home link.Home) {
	if len(home.Ignored) > 0 {
		a.say("Ignored: " + names(home.Ignored) + " (`sow status --why PATH` names the rule)")
	}
	if len(home.Withheld) > 0 {
		a.say("Secrets withheld: " + names(home.Withheld) + " (send one with `--secret " + quote.Word(string(home.Withheld[0])) + "`)")
	}
	if len(home.OutsideLinks) > 0 {
		a.say("Symlinks that leave the workspace, sent as links: " + names(home.OutsideLinks))
	}
}

func (a *app) printRemoteWithheld(files []link.LeftOut) {
	if len(files) == 0 {
		return
	}
	a.say("Left on the remote, since sow withholds them:")
	a.printLeftOut(files)
	a.say("  next: " + a.fit("read one with `sow read PATH`, or fetch it with `sow pull PATH`"))
}

func (a *app) printLeftOut(files []link.LeftOut) {
	var lines []string
	for _, file := range files {
		where := "here"
		if file.Committed {
			where = "committed there"
		} else if file.Remote {
			where = "there"
		}
		lines = append(lines, fmt.Sprintf("  %s (%s, %s; %s)", name(file.Path), size(file.Size), where, file.Reason))
	}
	a.printLines(lines, a.command == "status")
}

// causes gives the heading for each cause of problem, and the step that goes on.
var causes = []struct {
	cause         link.Cause
	heading, next string
}{
	{link.Conflict, "Conflicts; both sides keep their version", "compare them with `sow diff PATH`, then run `sow resolve --local|--remote|--merge PATH`"},
	{link.Held, "Held, since tools act on these unasked",
		"read one with `sow diff PATH`; take it with `sow resolve --remote PATH`, or turn it down with --local"},
	{link.Discarded, "Not pulled, since the remote threw away uncommitted work of yours",
		"keep yours with `sow resolve --local PATH`, or give it up with `sow resolve --remote PATH`"},
	{link.Blocked, "Not pulled", "move the local file away, then pull again"},
	{link.Unreadable, "Cannot be read, so left as they are on the other side", "fix the permissions, or leave the path out with --exclude"},
	{link.Unwritable, "Cannot be written", "fix the cause, then run the same command again"},
	{link.Unstable, "Skipped, since they keep being rewritten", "run the same command again when they are still, or leave them out with --exclude"},
	{link.Busy, "Skipped, since these databases are in use", fault.CloseDatabase},
	{link.Edited, "Edited since, so not undone", ""},
	{link.Expired, "No longer kept on either side", ""},
	{link.Kept, "Directories that stay, since they hold other files", ""},
	{link.InTheWay, "Not pulled, since a local file that sow does not carry has the name", ""},
	{link.Special, "Skipped: sockets, FIFOs and devices", ""},
}

func (a *app) printProblems(problems []link.Problem) {
	for _, kind := range causes {
		var lines []string
		for _, p := range problems {
			if p.Cause == kind.cause && p.Detail != "" {
				lines = append(lines, "  "+name(p.Path)+" ("+strings.ReplaceAll(p.Detail, "\n", " ")+")")
			} else if p.Cause == kind.cause {
				lines = append(lines, "  "+name(p.Path))
			}
		}
		if len(lines) == 0 || a.quiet && !kind.cause.Pending() {
			continue
		}
		if words, ok := restoreCauses[kind.cause]; ok && a.command == "restore" {
			kind.heading, kind.next = words.heading, words.next
		}
		a.say(kind.heading + ":")
		a.printLines(slices.Compact(lines), a.command == "status")
		// Only a pull, and the status that foresees one, has tried to merge.
		if kind.cause == link.Conflict && a.command != "pull" && a.command != "status" {
			kind.next = "`sow pull` merges what it can; for the rest, " + kind.next
		}
		if kind.next != "" {
			a.say("  next: " + a.fit(kind.next))
		}
	}
}

func (a *app) printNotes(notes []link.Note) {
	for _, n := range notes {
		if a.quiet && !n.Pending {
			continue
		}
		a.say("Note: " + n.Message)
		if n.Next != "" {
			a.say("  next: " + n.Next)
		}
	}
}
