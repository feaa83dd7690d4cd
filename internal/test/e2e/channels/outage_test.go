package channels_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sow/sow/internal/remote/relay"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

// flakyLink is a seeded link over calls, whose provider can go down.
type flakyLink struct {
	*e2e.World
	link     *seed.Link
	provider sandboxsim.Provider
	down     atomic.Bool
	// downAtFile has the next put or get bring the provider down, and slowFile has it take longer than a relay stays.
	downAtFile, slowFile atomic.Bool
}

// pastShortStay is longer than a relay waits for a link that does not keep it, the last call included.
const pastShortStay = 3 * relay.ShortStay

func newFlakyLink(t *testing.T) *flakyLink {
	f := &flakyLink{World: tidyWorld(t)}
	f.provider = sandboxsim.Provider{Dir: f.Dir}
	calls := transport.NewCalls(transport.Sandbox{
		Run: func(ctx context.Context, script string) (int, string, error) {
			if f.down.Load() {
				return 0, "", errors.New("429: too many requests")
			}
			return f.provider.Run(ctx, script)
		},
		Put: func(ctx context.Context, path string, data []byte) error {
			f.beforeFile()
			return f.provider.Put(ctx, path, data)
		},
		Get: func(ctx context.Context, path string) ([]byte, error) {
			f.beforeFile()
			return f.provider.Get(ctx, path)
		},
		Patience: 2 * time.Minute,
	})
	var err error
	f.link, err = seed.Join(seed.LinkOptions{Dir: f.Local.Root, StateDir: f.State, Transport: calls, FollowEvents: true}, f.Remote.Root)
	e2e.Must(t, err)
	t.Cleanup(func() {
		f.link.Close()
		e2e.Must(t, calls.Shutdown(context.Background()))
	})
	_, err = seed.Seed(t.Context(), f.link, seed.Options{})
	e2e.Must(t, err)
	return f
}

func (f *flakyLink) beforeFile() {
	if f.downAtFile.Swap(false) {
		f.down.Store(true)
	}
	if f.slowFile.Swap(false) {
		time.Sleep(pastShortStay)
	}
}

// outlast does work, and ends the outage only once the relay has given up.
func (f *flakyLink) outlast(work func() error) {
	done := make(chan error)
	go func() { done <- work() }()
	eventually(f, "the outage to end the agent and the relay", func() bool { return f.down.Load() && len(agents(f, f.Dir)) == 0 })
	f.down.Store(false)
	e2e.Must(f, <-done)
}

// idleOutage brings the provider down between two operations.
func (f *flakyLink) idleOutage() {
	time.Sleep(time.Second) // The relay must have heard that the last one is over.
	f.down.Store(true)
}

func largeFiles() files {
	large := files{}
	for i := range uint8(6) {
		large[fmt.Sprint("large", i)] = noise(10+i, 5<<20)
	}
	return large
}

var outages = map[string]func(*flakyLink){
	"in a push": func(f *flakyLink) {
		f.Local.Write(largeFiles())
		f.downAtFile.Store(true)
		f.outlast(func() error {
			_, err := seed.Push(f.Context(), f.link, seed.Options{})
			return err
		})
		f.Remote.Is(f.Local.Files())
	},
	"in a pull": func(f *flakyLink) {
		f.Remote.Write(largeFiles())
		f.downAtFile.Store(true)
		var pulled *link.Result
		f.outlast(func() (err error) {
			pulled, err = pullback.Pull(f.Context(), f.link, pullback.Options{})
			return err
		})
		f.Local.Is(f.Remote.Files())
		if pulled.Added != len(largeFiles()) {
			f.Errorf("the pull reports %+v", pulled.Counts)
		}
	},
	"before a write": func(f *flakyLink) {
		content := noise(4, 10<<20)
		f.idleOutage()
		f.outlast(func() error {
			_, err := seed.Write(f.Context(), f.link, "written", strings.NewReader(content), seed.WriteOptions{IfHash: seed.NoFile})
			return err
		})
		if f.Remote.Files()["written"] != content {
			f.Error("the file was not written whole")
		}
	},
	"before a command": func(f *flakyLink) {
		f.Local.Write(files{"count": "pushed\n"})
		f.idleOutage()
		f.outlast(func() error {
			command := seed.ExecOptions{Args: []string{"sh", "-c", "cat >>count"}, Stdin: strings.NewReader("ran\n")}
			_, err := pullback.Run(f.Context(), f.link, pullback.RunOptions{ExecOptions: command})
			return err
		})
		if got := f.Local.Files()["count"]; got != "pushed\nran\n" {
			f.Errorf("the command left %q", got)
		}
	},
	"in a command": func(f *flakyLink) {
		var outage sync.WaitGroup
		defer outage.Wait()
		outage.Go(func() {
			for f.Context().Err() == nil && os.Remove(f.Remote.Path("started")) != nil {
				time.Sleep(20 * time.Millisecond)
			}
			f.down.Store(true)
			time.Sleep(pastShortStay)
			_ = os.WriteFile(f.Remote.Path("over"), nil, 0o644)
			f.down.Store(false)
		})
		var output bytes.Buffer
		script := "echo x >>count; touch started; until [ -e over ]; do sleep 0.2; done; cat count"
		_, err := seed.Exec(f.Context(), f.link, seed.ExecOptions{Args: []string{"sh", "-c", script}, Stdout: &output})
		if err != nil || output.String() != "x\n" {
			f.Errorf("got %q, %v", &output, err)
		}
	},
	"none, but a slow put": func(f *flakyLink) {
		f.Local.Write(files{"large": noise(5, 1<<20)})
		_, err := seed.Exec(f.Context(), f.link, seed.ExecOptions{Args: []string{"true"}})
		e2e.Must(f, err)
		spools := f.Shell(f.Local, "ls ../home/.local/state/sow/spool")
		f.slowFile.Store(true)
		_, err = seed.Push(f.Context(), f.link, seed.Options{})
		e2e.Must(f, err)
		if f.slowFile.Load() || f.Shell(f.Local, "ls ../home/.local/state/sow/spool") != spools {
			f.Error("there was no put, or the relay did not stay")
		}
	},
}

// To the relay, an outage looks like a host that was killed.
func TestALinkOverCallsOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	// These mostly wait, so all run at once.
	var all sync.WaitGroup
	for name, scenario := range outages {
		all.Go(func() { t.Run(name, func(t *testing.T) { scenario(newFlakyLink(t)) }) })
	}
	all.Wait()
}
