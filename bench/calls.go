package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/test/sandboxsim"
	seeding "github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

// callDelay is what each of a provider's calls takes. The targets count such delays.
const callDelay = 100 * time.Millisecond

// sowLibrary is an API of this checkout's.
var sowLibrary = &tool{name: "sow", family: "sow"}

// An openSandbox opens a new link to path, in a sandbox that has only run and put.
type openSandbox func(ctx context.Context, p *pair, box sandboxsim.Provider, path string) (caller, error)

func callsRows() (rows []row) {
	over := link{name: "100 ms calls", host: directHost}
	editNothing := func(string) error { return nil }
	editOne := func(tree string) error { return corpus.Append(filepath.Join(tree, "part0/00.txt"), []byte("edit\n")) }
	for _, client := range []struct {
		name, title string
		open        openSandbox
	}{
		{"go", "Go", sandboxInGo},
		{"typescript", "TypeScript", sandboxThrough(openInTypeScript)},
		{"python", "Python", sandboxThrough(openInPython)},
	} {
		add := func(name, title string, edit func(string) error, delays int) {
			limit := atMost(fmt.Sprint(delays, " delays"), report.Time, float64(delays)*callDelay.Seconds())
			entrants := race(overCalls(client.open, edit), sowLibrary)
			rows = append(rows, row{"calls-" + name + "-" + client.name, title + " over run and put, from " + client.title, over, corpus.Small, entrants, targets(limit)})
		}
		add("seed", "Seed 400 files", nil, 12)
		add("none", "Push nothing", editNothing, 2)
		add("edit", "Push one edit", editOne, 4)
	}
	return rows
}

// overCalls times a push after edit, on a link that stays open. If edit is nil, it times the seed, agent included.
func overCalls(open openSandbox, edit func(tree string) error) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		if err := errors.Join(p.ownLocal(), addFiles(p.local, 380)); err != nil {
			return nil, err
		}
		// A first sandbox leaves the agent built and compressed, as a release has it.
		first, err := open(ctx, p, sandboxsim.Provider{Dir: p.dir + "/first"}, p.dir+"/first/ws")
		if err != nil {
			return nil, err
		}
		if err := errors.Join(first.do(call{Seed: true}), first.close()); err != nil {
			return nil, err
		}
		timed, err := open(ctx, p, sandboxsim.Provider{Dir: p.dir + "/box", Delay: callDelay}, p.remote)
		if err != nil {
			return nil, err
		}
		took, err := p.timeSync(timed, edit)
		if err := errors.Join(err, timed.close()); err != nil {
			return nil, err
		}
		return report.Sample{report.Time: took.Seconds()}, p.check(ctx)
	})
}

func (p *pair) timeSync(c caller, edit func(tree string) error) (time.Duration, error) {
	start := time.Now()
	if err := c.do(call{Seed: true}); err != nil || edit == nil {
		return time.Since(start), err
	}
	if err := edit(p.local); err != nil {
		return 0, err
	}
	start = time.Now()
	err := c.do(call{Push: true})
	return time.Since(start), err
}

// addFiles writes n files of 4 kB that compress about as well as source does.
func addFiles(tree string, n int) error {
	random := rand.New(rand.NewChaCha8([32]byte{}))
	for i := range n {
		var text []byte
		for len(text) < 4000 {
			text = fmt.Appendf(text, "value%d = lookup(table, %d)\n", random.IntN(1000), random.Uint32())
		}
		if err := corpus.Append(filepath.Join(tree, fmt.Sprintf("more%d/%d.txt", i/20, i)), text); err != nil {
			return err
		}
	}
	return nil
}

func sandboxInGo(ctx context.Context, p *pair, box sandboxsim.Provider, path string) (caller, error) {
	calls := transport.NewCalls(transport.Sandbox{Run: box.Run, Put: box.Put})
	l, err := seeding.Join(seeding.LinkOptions{Dir: p.local, Name: filepath.Base(box.Dir), StateDir: p.state + "/local", Transport: calls}, path)
	do := func(request call) error {
		sync := seeding.Push
		if request.Seed {
			sync = seeding.Seed
		}
		_, err := sync(ctx, l, seeding.Options{})
		return err
	}
	end := func() error {
		l.Close()
		return calls.Shutdown(ctx)
	}
	return caller{do: do, close: end}, err
}

// sandboxThrough has an SDK's client make the provider's calls, by way of sandbox-sim.
func sandboxThrough(open openCaller) openSandbox {
	return func(ctx context.Context, p *pair, box sandboxsim.Provider, path string) (caller, error) {
		bin, err := p.build(ctx, "sandbox-sim")
		if err != nil {
			return caller{}, err
		}
		p.env = []string{"SANDBOX_SIM=" + bin + "/sandbox-sim", "BOX=" + box.Dir, "DELAY=" + box.Delay.String(), "REMOTE=" + path}
		return open(ctx, p)
	}
}
