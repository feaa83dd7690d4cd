package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// execOnAll runs a command on all links at once. The pulls come when all have ended,
// so that none of one link's work is pushed to another in the same run.
func (a *app) execOnAll(ctx context.Context, links []*seed.Link, request pullback.RunOptions) error {
	pull := !request.NoPull && !a.dryRun
	request.NoPull = true
	var printing sync.Mutex
	answers := askAll(links, func(l *seed.Link) (*execOutcome, error) { return a.runLabelled(ctx, l, request, &printing) })
	results := outcomes[execOutcome]{app: a, print: a.printExecSteps}
	for i, answer := range answers {
		o, err := answer.result, answer.err
		if pull && err == nil {
			if o.Pull, err = pullback.Pull(ctx, links[i], pullback.Options{Yes: a.yes, NoFollow: len(links) > 1}); err != nil {
				o.Pull = nil
			}
		}
		results.add(links[i], o, err)
	}
	if ctx.Err() != nil {
		a.exit = exitInterrupted
	}
	return results.finish()
}

// runLabelled pushes and runs, and prints each line of output behind the link's name, or with --json, captures it.
func (a *app) runLabelled(ctx context.Context, l *seed.Link, request pullback.RunOptions, printing *sync.Mutex) (*execOutcome, error) {
	stdout, stderr := capture(), capture()
	request.Stdout, request.Stderr = stdout, stderr
	if !a.json {
		for output, file := range map[*io.Writer]*os.File{&request.Stdout: os.Stdout, &request.Stderr: os.Stderr} {
			lines := &labelledLines{label: l.Name() + ": ", file: file, printing: printing}
			defer lines.end()
			*output = lines
		}
	}
	result, err := pullback.Run(ctx, l, request)
	o := &execOutcome{RunResult: *result}
	if a.json && result.ExecResult != nil {
		o.Stdout, o.Stderr = capturedIn(stdout), capturedIn(stderr)
	}
	return o, err
}

func (a *app) printExecSteps(o *execOutcome) {
	a.printStep("push", o.Push)
	if o.ExecResult != nil && o.Exit != 0 {
		a.say(fmt.Sprintf("%s: the command exited with status %d", a.target, o.Exit))
	}
	a.printStep("pull", o.Pull)
}

// labelledLines prints whole lines, so that those of several commands do not mix.
type labelledLines struct {
	label    string
	file     *os.File
	printing *sync.Mutex
	// rest is a line that has not ended yet.
	rest []byte
}

func (l *labelledLines) Write(p []byte) (int, error) {
	const longest = 64 << 10
	l.rest = append(l.rest, p...)
	if len(l.rest) > longest && bytes.IndexByte(l.rest, '\n') < 0 {
		l.rest = append(l.rest, '\n')
	}
	whole := bytes.LastIndexByte(l.rest, '\n') + 1
	var text []byte
	for line := range bytes.Lines(l.rest[:whole]) {
		text = append(append(text, l.label...), line...)
	}
	l.rest = slices.Delete(l.rest, 0, whole)
	l.printing.Lock()
	defer l.printing.Unlock()
	output, end := remoteOutput(l.file)
	defer end()
	_, err := output.Write(text)
	return len(p), err
}

func (l *labelledLines) end() {
	if len(l.rest) > 0 {
		_, _ = l.Write([]byte("\n"))
	}
}
