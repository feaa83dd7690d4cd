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

// sowLibrary is this checkout's Go API, whatever -sow names.
var sowLibrary = &tool{name: "sow", family: "sow"}

func callsRows() []row {
	over := link{name: "100 ms calls", host: directHost}
	delays := func(n int) []report.Target {
		return targets(atMost(fmt.Sprint(n, " delays"), report.Time, float64(n)*callDelay.Seconds()))
	}
	editOne := func(tree string) error { return corpus.Append(filepath.Join(tree, "part0/00.txt"), []byte("edit\n")) }
	return []row{
		{"calls-seed", "Seed 400 files over run and put", over, corpus.Small, race(overCalls(nil), sowLibrary), delays(12)},
		{"calls-none", "Push nothing over run and put", over, corpus.Small, race(overCalls(func(string) error { return nil }), sowLibrary), delays(2)},
		{"calls-edit", "Push one edit over run and put", over, corpus.Small, race(overCalls(editOne), sowLibrary), delays(4)},
	}
}

// overCalls times a push after edit, on a link that stays open. If edit is nil, it times the seed, agent included.
func overCalls(edit func(tree string) error) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		if err := errors.Join(p.ownLocal(), addFiles(p.local, 380)); err != nil {
			return nil, err
		}
		// A first sandbox leaves the agent built and compressed, as a release has it.
		if _, err := p.seedOverCalls(ctx, sandboxsim.Provider{Dir: p.dir + "/first"}, p.dir+"/first/ws", nil); err != nil {
			return nil, err
		}
		took, err := p.seedOverCalls(ctx, sandboxsim.Provider{Dir: p.dir + "/box", Delay: callDelay}, p.remote, edit)
		if err != nil {
			return nil, err
		}
		return report.Sample{report.Time: took.Seconds()}, p.check(ctx)
	})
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

func (p *pair) seedOverCalls(ctx context.Context, box sandboxsim.Provider, remote string, edit func(string) error) (took time.Duration, err error) {
	calls := transport.NewCalls(transport.Sandbox{Run: box.Run, Put: box.Put})
	l, err := seeding.Join(seeding.LinkOptions{
		Dir: p.local, Name: filepath.Base(box.Dir), StateDir: p.state + "/local", Transport: calls,
	}, remote)
	if err != nil {
		return 0, err
	}
	defer func() {
		l.Close()
		err = errors.Join(err, calls.Shutdown(ctx))
	}()
	start := time.Now()
	if _, err := seeding.Seed(ctx, l, seeding.Options{}); err != nil || edit == nil {
		return time.Since(start), err
	}
	if err := edit(p.local); err != nil {
		return 0, err
	}
	start = time.Now()
	_, err = seeding.Push(ctx, l, seeding.Options{})
	return time.Since(start), err
}
