package main

import (
	"cmp"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// targetOutcome is one link's part in the JSON result of several.
type targetOutcome struct {
	Link   string     `json:"link"`
	Target link.Path  `json:"target"`
	Exit   int        `json:"exit"`
	Result any        `json:"result,omitempty"`
	Error  *jsonError `json:"error,omitempty"`
}

// outcomes collects what a command did on several links. One that fails stops no other.
type outcomes[T any] struct {
	app     *app
	print   func(*T)
	Targets []targetOutcome `json:"targets"`
}

// add takes a link's result, or its error, and prints it unless that is left to the JSON.
func (o *outcomes[T]) add(l *seed.Link, result *T, err error) {
	a := o.app
	outcome := targetOutcome{Link: l.Name(), Target: link.Path(l.Target()), Error: errorOf(err)}
	// Only a command's result means something beside an error: it has the steps before that.
	if _, hasSteps := any(result).(*execOutcome); err == nil || hasSteps {
		outcome.Result, outcome.Exit = result, exitCode(result)
	}
	if err != nil {
		outcome.Exit = cmp.Or(a.failure, int(fault.From(err).Class))
	}
	// A failure outranks a refusal, which outranks a pending decision.
	if outcome.Exit != 0 && (a.exit == 0 || a.exit == int(fault.Pending) || outcome.Exit == int(fault.Failed)) {
		a.exit = outcome.Exit
	}
	o.Targets = append(o.Targets, outcome)
	a.progress.stop()
	if a.json {
		return
	}
	// The next steps that are printed must name the link.
	a.target = l.Name()
	if outcome.Result != nil {
		o.print(result)
	}
	if err != nil {
		a.complain("sow: "+l.Name(), err)
	}
	_ = a.out.Flush()
}

func (a *app) resultOutcomes() *outcomes[seed.Result] {
	return &outcomes[seed.Result]{app: a, print: func(r *seed.Result) { a.printResult(a.command, r) }}
}

// finish prints the JSON.
func (o *outcomes[T]) finish() error { return o.app.conclude(o, nil, func() {}) }

// answer is what a call on one link returned.
type answer[T any] struct {
	result *T
	err    error
}

// askAll makes a call on all links at once, and returns the answers in their order.
func askAll[T any](links []*seed.Link, call func(*seed.Link) (*T, error)) []answer[T] {
	answers := make([]answer[T], len(links))
	var group sync.WaitGroup
	for i, l := range links {
		group.Go(func() { answers[i].result, answers[i].err = call(l) })
	}
	group.Wait()
	return answers
}

// inspect prints what ask returns for the one link, or with --all-targets, for each.
func inspect[T any](a *app, links []*seed.Link, ask func(*seed.Link) (*T, error), text func(*T)) error {
	answers := askAll(links, ask)
	if !a.all {
		return a.conclude(answers[0].result, answers[0].err, func() { text(answers[0].result) })
	}
	results := outcomes[T]{app: a, print: text}
	for i, answer := range answers {
		results.add(links[i], answer.result, answer.err)
	}
	return results.finish()
}

// withLinks runs work on the link that the flags name, or with --all-targets, on all that are not retired, sorted by name.
// It is also given args, which are local paths, as paths in the workspace.
func (a *app) withLinks(settings seed.Settings, args []string, work func(links []*seed.Link, paths []string) error) error {
	withPaths := func(links ...*seed.Link) error {
		paths, err := seed.WorkspacePaths(links[0], a.dir, args)
		if err != nil {
			return err
		}
		return work(links, paths)
	}
	if !a.all {
		return withOpen(seed.Open, a.options(settings), func(l *seed.Link) error { return withPaths(l) })
	}
	if a.target != "" {
		return usage("--all-targets and the name of a link exclude each other", "leave one out")
	}
	links, err := seed.OpenAll(a.options(settings))
	if err != nil {
		return err
	}
	defer closeAll(links)
	return withPaths(links...)
}

func closeAll(links []*seed.Link) {
	var group sync.WaitGroup
	for _, l := range links {
		group.Go(l.Close)
	}
	group.Wait()
}
