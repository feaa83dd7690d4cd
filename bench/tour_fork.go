package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/pullback"
	api "github.com/sow/sow/seed"
)

// A forkStop is one step in the life of a fork. An interface that has no form of it passes it over.
type forkStop struct {
	name string
	// here and there are scripts that run before it, in the two trees. check must then succeed here.
	here, there, check string
	args               string
	inGo               func(context.Context, *api.Link) error
	// alone stands in for inGo where the fork's link is not used.
	alone func(context.Context, *pair) error
	inSDK call
}

// The scripts edit the same 100 files on both sides, at opposite ends.
const (
	someFiles  = `git ls-files '*.go' | head -100 | while read -r file; do `
	editEnds   = someFiles + `echo '// theirs' >>"$file"; done`
	editStarts = someFiles + `sed -i '1i // ours' "$file"; done`
	commitAll  = `; git -c user.name=bench -c user.email=bench@example.com commit -qam work`
	hasTheirs  = `git grep -q '^// theirs$'`
)

func method(name string, args ...any) call { return call{Method: name, Args: args} }

func (c call) setting(option string) call {
	c.Options = map[string]bool{option: true}
	return c
}

var forkStops = []forkStop{
	{
		name: "status", here: editStarts + commitAll, there: editEnds + commitAll + "; echo 1 >new",
		args: "status", inGo: with(pullback.Status, pullback.StatusOptions{}), inSDK: method("status"),
	},
	{name: "diff", args: "diff", inGo: with(pullback.Diff, pullback.DiffOptions{}), inSDK: method("diff")},
	{
		name: "pull --merge", check: hasTheirs,
		args: "pull --merge", inGo: with(pullback.Pull, pullback.Options{Merge: true}), inSDK: method("pull").setting("merge"),
	},
	{
		name: "reset", there: "echo 2 >new", check: "grep -qx 1 $REMOTE/new",
		args: "reset --yes", inGo: with(api.Reset, api.ResetOptions{Yes: true}), inSDK: method("reset").setting("yes"),
	},
	{
		name: "restore", check: "grep -qx 2 new",
		args: "restore new", inGo: with(pullback.Restore, pullback.RestoreOptions{Paths: []string{"new"}}), inSDK: method("restore", []string{"new"}),
	},
	{name: "mkdir", inSDK: method("mkdir", "made"), inGo: func(ctx context.Context, l *api.Link) error { return api.Mkdir(ctx, l, "made") }},
	{name: "rename", inSDK: method("rename", "new", "made/new"), inGo: func(ctx context.Context, l *api.Link) error {
		return api.Rename(ctx, l, "new", "made/new", api.RenameOptions{})
	}},
	{name: "list", inSDK: method("list_dir", "."), inGo: func(ctx context.Context, l *api.Link) error { return with(api.List, ".")(ctx, l) }},
	{name: "stat", inSDK: method("stat", "made/new"), inGo: func(ctx context.Context, l *api.Link) error {
		_, err := api.Stat(ctx, l, "made/new", api.StatOptions{})
		return err
	}},
	{name: "remove", inSDK: method("remove", "made/new"), inGo: func(ctx context.Context, l *api.Link) error {
		return api.Remove(ctx, l, "made/new", api.RemoveOptions{})
	}},
	{name: "pack --since", args: "pack --since HEAD~1 -o /dev/null", inGo: func(ctx context.Context, l *api.Link) error {
		_, err := api.Pack(ctx, l, io.Discard, api.PackOptions{Since: "HEAD~1"})
		return err
	}},
	{name: "exec -t", args: "exec -t -- true"},
	{name: "link rename", args: "link rename box renamed"},
	{name: "agent install", args: "agent install $STATE/image"},
	{
		name: "clone", here: "mkdir $STATE/clone", check: "cd $STATE/clone && " + hasTheirs,
		args: "clone $HOST:$REMOTE $STATE/clone" + sowLink, alone: cloneInGo, inSDK: method("clone"),
	},
	{
		name: "link move", here: "cp -a . $STATE/moved", check: "$SOW -C $STATE/moved link list | grep -q -- --fork",
		args: "-C $STATE/moved link move $LOCAL", alone: moveLinksInGo, inSDK: method("move_links"),
	},
}

func cloneInGo(ctx context.Context, p *pair) error {
	settings := api.Settings{RSH: "ssh -F " + p.sshConfig(p.row.link.host), RemoteState: p.state + "/remote"}
	l, err := api.Join(api.LinkOptions{Dir: p.state + "/clone", StateDir: p.state + "/local", Settings: settings}, p.row.link.host+":"+p.remote)
	if err != nil {
		return err
	}
	defer l.Close()
	return with(pullback.Clone, pullback.CloneOptions{})(ctx, l)
}

func moveLinksInGo(ctx context.Context, p *pair) error {
	_, err := api.MoveLinks(ctx, api.LinkOptions{Dir: p.state + "/moved", StateDir: p.state + "/local"}, api.MoveOptions{From: p.local})
	return err
}

const forkSeed = "seed --fork"

// A forkGuide opens a pair's link. Its step returns nil for a stop that it has no form of.
type forkGuide func(context.Context, *pair) (step func(forkStop) func() error, closer func() error, err error)

// forkTourRows time the work with a fork through each interface.
func forkTourRows() []row {
	return interfaceRows("tour-fork", "A fork", forkUser(forkStops), func(open forkGuide) work { return tourFork(forkStops, open) })
}

func forkUser(stops []forkStop, needs ...string) *tool {
	user := &tool{name: sow.name, family: sow.family, needs: append(needs, "git"), steps: []string{forkSeed}}
	for _, s := range stops {
		user.steps = append(user.steps, s.name)
	}
	return user
}

// interfaceRows make a tour through each interface, on a small and on a large checkout.
func interfaceRows(name, title string, user *tool, tour func(forkGuide) work) []row {
	entrants := []entrant{
		{name: "command", tool: user, work: tour(forkByCommand)},
		{name: "Go API", tool: user, work: tour(forkByAPI)},
		{name: "TypeScript", tool: user, work: tour(forkBySDK(openInTypeScript))},
		{name: "Python", tool: user, work: tour(forkBySDK(openInPython))},
	}
	return []row{
		{name: name + "-churn", title: title + " of a checkout of 2,500 commits", link: wan, corpus: corpus.Churn, entrants: entrants},
		{name: name + "-go", title: title + " of go as a checkout", link: wan, corpus: corpus.GoCheckout, entrants: entrants},
	}
}

func tourFork(stops []forkStop, open forkGuide) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		if err := errors.Join(p.ownLocal(), p.prepare(ctx, "git -C $LOCAL status")); err != nil {
			return nil, err
		}
		seeded, err := p.time(ctx, "SOW_CACHE= $SOW seed $LOCAL $HOST:$REMOTE --fork --name box"+sowLink)
		if err != nil {
			return nil, err
		}
		return p.measure(ctx, func() (report.Sample, error) {
			step, closer, err := open(ctx, p)
			if err != nil {
				return nil, err
			}
			sample := report.Sample{report.Step(forkSeed): seeded[report.Time]}
			for _, s := range stops {
				if run := step(s); run != nil && err == nil {
					sample[report.Step(s.name)], err = p.timeForkStop(ctx, s, run)
				}
			}
			return sample, errors.Join(err, closer())
		})
	})
}

func (p *pair) timeForkStop(ctx context.Context, s forkStop, run func() error) (seconds float64, err error) {
	here := func(script string) error { return runQuietly(p.command(ctx, "cd $LOCAL; "+script)) }
	there := "$RSH $HOST " + quote.Shell("cd "+p.remote+"; "+s.there)
	if err = errors.Join(here(s.here), here(there), p.flush(ctx)); err == nil {
		start := time.Now()
		err = run()
		seconds = time.Since(start).Seconds()
	}
	if err = errors.Join(err, here(s.check)); err != nil {
		return 0, fmt.Errorf("%s: %w", s.name, err)
	}
	return seconds, nil
}

func forkByCommand(ctx context.Context, p *pair) (func(forkStop) func() error, func() error, error) {
	step := func(s forkStop) func() error {
		if s.args == "" {
			return nil
		}
		return func() error { return runQuietly(p.command(ctx, "$SOW -C $LOCAL "+s.args+" >"+os.DevNull)) }
	}
	return step, func() error { return nil }, nil
}

func forkByAPI(ctx context.Context, p *pair) (func(forkStop) func() error, func() error, error) {
	l, err := api.Open(api.LinkOptions{Dir: p.local, StateDir: p.state + "/local", FollowEvents: true})
	if err != nil {
		return nil, nil, err
	}
	p.env = append(p.env, "GO_API=yes")
	step := func(s forkStop) func() error {
		switch {
		case s.alone != nil:
			return func() error { return s.alone(ctx, p) }
		case s.inGo != nil:
			return func() error { return s.inGo(ctx, l) }
		}
		return nil
	}
	closer := func() error {
		l.Close()
		return nil
	}
	// This program has no agent beside it, so its first call compiles one.
	return step, closer, with(api.List, ".")(ctx, l)
}

func forkBySDK(open openCaller) forkGuide {
	return func(ctx context.Context, p *pair) (func(forkStop) func() error, func() error, error) {
		client, err := open(ctx, p)
		if err != nil {
			return nil, nil, err
		}
		step := func(s forkStop) func() error {
			if s.inSDK.Method == "" {
				return nil
			}
			return func() error { return client.do(s.inSDK) }
		}
		return step, client.close, client.do(method("list_dir", "."))
	}
}
