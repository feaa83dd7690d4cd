package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// schemaVersion changes when a field of the JSON output goes, or changes its meaning.
const schemaVersion = 1

// envelope is the one object that --json prints.
type envelope[T any] struct {
	Schema  int        `json:"schema"`
	Command string     `json:"command"`
	Exit    int        `json:"exit"`
	Result  *T         `json:"result,omitempty"`
	Error   *jsonError `json:"error,omitempty"`
}

type jsonError struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable"`
	Next      string `json:"next"`
}

func errorOf(err error) *jsonError {
	e := fault.From(err)
	return &jsonError{Code: e.Code, Message: e.Error(), Retryable: e.Retryable, Next: e.Next}
}

func printJSON[T any](a *app, value T) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	_, _ = a.out.WriteString(quote.JSON(line.String()))
}

// show prints a command's result: as JSON, or through text. The exit code must be set.
func show[T any](a *app, result *T, text func()) {
	a.progress.stop()
	if a.json {
		printJSON(a, envelope[T]{Schema: schemaVersion, Command: a.command, Exit: a.exit, Result: result})
	} else {
		text()
	}
	_ = a.out.Flush()
}

// conclude returns the error of a command's call, or if there is none, shows its result.
func conclude[T any](a *app, result *T, err error, text func()) error {
	if err == nil {
		show(a, result, text)
	}
	return err
}

// did returns the past tense, or in a dry run, the conditional.
func (a *app) did(past, verb string) string {
	if a.dryRun {
		return "Would " + verb
	}
	return past
}

// failWith reports a failure that has a result all the same: both in JSON, or else a line and the error.
func failWith[T any](a *app, result *T, err error, line string) error {
	a.progress.stop()
	if !a.json {
		a.say(line)
		return err
	}
	a.exit = int(fault.From(err).Class)
	printJSON(a, envelope[T]{Schema: schemaVersion, Command: a.command, Exit: a.exit, Result: result, Error: errorOf(err)})
	return nil
}

// fail prints the error that ends the command.
func (a *app) fail(err error) {
	a.exit = cmp.Or(a.failure, int(fault.From(err).Class))
	if a.json {
		printJSON(a, envelope[struct{}]{Schema: schemaVersion, Command: a.command, Exit: a.exit, Error: errorOf(err)})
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

// say prints a line, with whatever could steer the terminal escaped.
func (a *app) say(line string) { fmt.Fprintln(a.out, quote.Text(line)) }

// tell is say for what --quiet leaves out.
func (a *app) tell(line string) {
	if !a.quiet {
		a.say(line)
	}
}
