package random

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/watch"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

func setting(t *testing.T, name, fallback string) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
	e2e.Must(t, err)
	return n
}

func TestNoWorkIsLostAndTheSidesConverge(t *testing.T) {
	testenv.Need(t, "git")
	first, runs := setting(t, "SOW_RANDOM_SEED", "0"), setting(t, "SOW_RANDOM_RUNS", "40")
	dir := scratch(t)
	template := newTemplate(t, dir)
	var group errgroup.Group
	// A run spends most of its time waiting for git, or for a watch.
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	for n := first; n < first+runs; n++ {
		group.Go(func() error {
			t.Run(fmt.Sprint(n), func(t *testing.T) { newWorld(t, filepath.Join(dir, fmt.Sprint(n)), template, n).play() })
			return nil
		})
	}
	_ = group.Wait()
}

// scratch returns a directory for all runs, in memory if it can be: no power is cut here, so flushes only cost time.
func scratch(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "sow-random")
	if err != nil {
		dir = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	e2e.Must(t, err)
	return dir
}

const project = `git init -q --template= -b main
mkdir d
for f in a b d/c d/e; do seq 9 | sed "s|^|$f line |" >$f; done
git add -A; git commit -qm first`

// newTemplate returns the checkout that each run copies. It sets the environment, which sow's calls in this process share.
func newTemplate(t *testing.T, dir string) string {
	w := e2e.NewIn(t, filepath.Join(dir, "template"), e2e.Files{})
	w.Env = append(w.Env, "GIT_EDITOR=true", "GIT_PAGER=cat")
	for _, pair := range w.Env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	t.Setenv("XDG_CONFIG_HOME", "")
	e2e.Tree{TB: t, Root: w.Dir}.Write(e2e.Files{"home/.gitconfig": "[gc]\nauto = 0\n[maintenance]\nauto = false\n"})
	w.Shell(w.Local, project)
	return w.Local.Root
}

// world is one run: a workspace, and one remote or three.
type world struct {
	*testing.T
	random  *rand.Rand
	state   string
	local   *side
	remotes []*side
	tags    tags

	mu sync.Mutex
	// steps is the transcript.
	steps []string
}

func newWorld(t *testing.T, dir, template string, seed uint64) *world {
	links := 1
	if seed%8 == 7 {
		links = 3
	}
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), state: filepath.Join(dir, "state"), tags: tags{}}
	w.local = &side{world: w, name: "local", root: filepath.Join(dir, "local")}
	for i := range links {
		name := fmt.Sprint("box", i)
		w.remotes = append(w.remotes, &side{world: w, name: name, root: filepath.Join(dir, name)})
	}
	e2e.Must(t, os.CopyFS(w.local.root, os.DirFS(template)))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("SOW_RANDOM_SEED=%d SOW_RANDOM_RUNS=1 repeats this run, but for its races:\n%s", seed, strings.Join(w.steps, "\n"))
		}
		_ = os.RemoveAll(dir)
	})
	return w
}

func (w *world) record(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps = append(w.steps, fmt.Sprintf(format, args...))
}

func (w *world) play() {
	w.local.writeSecret()
	if w.random.IntN(2) == 0 {
		w.local.edit()
	}
	for _, r := range w.remotes {
		r.seed()
	}
	for range 4 + w.random.IntN(5) {
		r := pick(w.random, w.remotes)
		switch n := w.random.IntN(40); {
		case n < 26:
			w.work(r)
		case n < 34:
			_, _ = r.call(pick(w.random, []command{push, pull}))
		case n < 39:
			w.race(r, pick(w.random, []command{push, pull}))
		default:
			w.watch(r)
		}
	}
	w.converge()
	w.checkSecrets()
	w.checkTags()
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// work has the user or the agent on r do something.
func (w *world) work(r *side) { pick(w.random, []*side{w.local, r}).act() }

// race works on both sides while a command runs.
func (w *world) race(r *side, c command) {
	w.work(r)
	w.record("-- during a %s", c.name)
	var running sync.WaitGroup
	defer w.record("-- end")
	defer running.Wait()
	running.Go(func() { _, _ = r.call(c) })
	for range 2 {
		time.Sleep(time.Duration(w.random.IntN(4000)) * time.Microsecond)
		w.work(r)
	}
}

// watch works on both sides while every link is watched.
func (w *world) watch(r *side) {
	w.record("-- during a watch")
	ctx, stop := context.WithCancel(w.Context())
	started, ready := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer w.record("-- end")
	defer running.Wait()
	defer stop()
	running.Go(func() {
		defer ready()
		err := watch.Run(ctx, seed.LinkOptions{Dir: w.local.root, StateDir: w.state}, watch.Options{AllLinks: true, Report: func(e watch.Event) {
			w.record("watch %s: %s %s", e.Link, e.Kind, describe(e.Result, e.Err))
			ready()
		}})
		w.record("watch: %v", err)
	})
	<-started.Done()
	for range 4 {
		w.work(r)
		time.Sleep(time.Duration(w.random.IntN(60)) * time.Millisecond)
	}
}

// command is one of sow's, as a call in this process.
type command struct {
	name string
	run  func(context.Context, *seed.Link) (*link.Result, error)
}

var (
	push = command{"push", func(ctx context.Context, l *seed.Link) (*link.Result, error) {
		return seed.Push(ctx, l, seed.Options{})
	}}
	pull = command{"pull", func(ctx context.Context, l *seed.Link) (*link.Result, error) {
		return pullback.Pull(ctx, l, pullback.Options{})
	}}
)

func (s *side) options() seed.LinkOptions {
	return seed.LinkOptions{Dir: s.local.root, Name: s.name, StateDir: s.state}
}

func (s *side) seed() {
	options := s.options()
	options.Settings.RemoteState = s.root + "-state"
	l, err := seed.Join(options, s.root)
	e2e.Must(s, err)
	defer l.Close()
	_, err = seed.Seed(s.Context(), l, seed.Options{})
	e2e.Must(s, err)
}

// call runs a command on the link to s.
func (s *side) call(c command) (*link.Result, error) {
	l, err := seed.Open(s.options())
	if err != nil {
		s.Errorf("opening %s: %v", s.name, err)
		return nil, err
	}
	defer l.Close()
	result, err := c.run(s.Context(), l)
	failure, _ := err.(*link.Error) //nolint:errorlint // The API promises this very type.
	s.record("%s %s: %s", c.name, s.name, describe(result, failure))
	return result, err
}

func describe(result *link.Result, err *link.Error) string {
	switch {
	case err != nil:
		return err.Code + ": " + err.Error()
	case result == nil:
		return ""
	}
	return fmt.Sprint(result.Changes, result.Problems, result.Notes)
}
