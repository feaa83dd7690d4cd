package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed/doctor"
	"github.com/sow/sow/seed/sprites"
)

// schemaVersion changes when a field of the JSON output goes, or changes its meaning.
const schemaVersion = 1

// envelope is the one object that --json prints.
type envelope struct {
	Schema  int        `json:"schema"`
	Command string     `json:"command"`
	Exit    int        `json:"exit"`
	Result  any        `json:"result,omitempty"`
	Error   *jsonError `json:"error,omitempty"`
}

type jsonError struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable"`
	Next      string `json:"next"`
}

func errorOf(err error) *jsonError {
	if err == nil {
		return nil
	}
	e := fault.From(err)
	return &jsonError{Code: e.Code, Message: e.Error(), Retryable: e.Retryable, Next: e.Next}
}

func (a *app) printJSON(value any) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	_, _ = a.out.WriteString(quote.JSON(line.String()))
}

// exitCode returns the code for a command that has ended with a result, and no error.
func exitCode(result any) int {
	class := link.Pending
	var unfinished bool
	switch r := result.(type) {
	case *link.Result:
		unfinished = r.Pending()
	case *sprites.Prepared:
		unfinished = r.Seed != nil && r.Seed.Pending()
	case *execOutcome:
		if r.ExecResult != nil && r.Exit != 0 {
			return r.Exit
		}
		unfinished = r.Pull != nil && r.Pull.Pending() || r.Sprite != nil && !r.Sprite.Destroyed
	case *doctor.Report:
		class, unfinished = link.Failed, !r.Healthy()
	case *link.LaneStatus:
		class, unfinished = link.Refused, r.Doubt != ""
	}
	if unfinished {
		return int(class)
	}
	return 0
}

// conclude returns the error of a command's call. If there is none, it prints the result: as JSON, or through text.
func (a *app) conclude(result any, err error, text func()) error {
	a.progress.stop()
	if err != nil {
		return err
	}
	a.exit = cmp.Or(a.exit, exitCode(result))
	if a.json {
		a.printJSON(envelope{Schema: schemaVersion, Command: a.command, Exit: a.exit, Result: result})
	} else {
		text()
	}
	_ = a.out.Flush()
	return nil
}

// did returns the past tense, or in a dry run, the conditional.
func (a *app) did(past, verb string) string {
	if a.dryRun {
		return "Would " + verb
	}
	return past
}

// fail prints the error that ends the command.
func (a *app) fail(err error) {
	a.exit = cmp.Or(a.failure, int(fault.From(err).Class))
	if a.json {
		a.printJSON(envelope{Schema: schemaVersion, Command: a.command, Exit: a.exit, Result: a.partial, Error: errorOf(err)})
	} else {
		a.complain("sow", err)
	}
}

// complain prints an error and its next step to standard error.
func (a *app) complain(who string, err error) {
	_ = a.out.Flush()
	e := fault.From(err)
	fmt.Fprintf(os.Stderr, "%s: %s\n", who, quote.Text(e.Error()))
	if e.Next == "" {
		return
	}
	// Whoever controls the remote chooses its words, and they must not pass for sow's own advice.
	source := ""
	if e.Remote {
		source = "(from the remote) "
	}
	fmt.Fprintf(os.Stderr, "  next: %s%s\n", source, quote.Text(e.Next))
}

// divert has all that is printed go elsewhere, until restore is called.
func (a *app) divert(to io.Writer) (restore func()) {
	usual := a.out
	_ = usual.Flush()
	a.out = bufio.NewWriter(to)
	return func() {
		_ = a.out.Flush()
		a.out = usual
	}
}

// say prints a line, with whatever could steer the terminal escaped. With --json it prints nothing.
func (a *app) say(line string) {
	if !a.json {
		fmt.Fprintln(a.out, quote.Text(line))
	}
}

// tell is say for what --quiet leaves out.
func (a *app) tell(line string) {
	if !a.quiet {
		a.say(line)
	}
}
