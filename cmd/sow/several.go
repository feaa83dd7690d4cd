package main

import (
	"cmp"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// targetOutcome is one link's part in the JSON result of several.
type targetOutcome[T any] struct {
	Link   string     `json:"link"`
	Target link.Path  `json:"target"`
	Exit   int        `json:"exit"`
	Result *T         `json:"result,omitempty"`
	Error  *jsonError `json:"error,omitempty"`
}

// outcomes collects what a command did on several links. One that fails stops no other.
type outcomes[T any] struct {
	app     *app
	print   func(*T)
	Targets []targetOutcome[T] `json:"targets"`
}

// add takes a link's result, or its error, and prints it unless that is left to the JSON.
func (o *outcomes[T]) add(l *seed.Link, result *T, exit int, err error) {
	a := o.app
	outcome := targetOutcome[T]{Link: l.Name(), Target: link.Path(l.Target()), Exit: exit, Result: result}
	if err != nil {
		outcome.Exit, outcome.Error = cmp.Or(a.failure, int(fault.From(err).Class)), errorOf(err)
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
	if result != nil {
		o.print(result)
	}
	if err != nil {
		a.complain("sow: "+l.Name(), err)
	}
	_ = a.out.Flush()
}

// addResult is add for a push or a pull.
func addResult(o *outcomes[seed.Result], l *seed.Link, result *seed.Result, err error) {
	switch {
	case err != nil:
		o.add(l, nil, 0, err)
	case result.Pending():
		o.add(l, result, int(fault.Pending), nil)
	default:
		o.add(l, result, 0, nil)
	}
}

func (a *app) resultOutcomes() *outcomes[seed.Result] {
	return &outcomes[seed.Result]{app: a, print: func(r *seed.Result) { a.printResult(a.command, r) }}
}

// finish prints the JSON.
func (o *outcomes[T]) finish() error {
	show(o.app, o, func() {})
	return nil
}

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

// withAllLinks runs work on all the links that are not retired, sorted by name.
func (a *app) withAllLinks(settings seed.Settings, work func([]*seed.Link) error) error {
	if a.target != "" {
		return usage("--all-targets and the name of a link exclude each other", "leave one out")
	}
	links, err := seed.OpenAll(a.options(settings))
	if err != nil {
		return err
	}
	defer closeAll(links)
	return work(links)
}

func closeAll(links []*seed.Link) {
	var group sync.WaitGroup
	for _, l := range links {
		group.Go(l.Close)
	}
	group.Wait()
}
