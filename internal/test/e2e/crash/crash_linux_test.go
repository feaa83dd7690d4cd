package crash

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
)

// A blow is one way for a command to go wrong.
type blow struct {
	name string
	// strike is called at the chosen step, and if lasting, at each one after it.
	strike  func(step) syscall.Errno
	lasting bool
	// passing means that a watch which lives through it must go on by itself.
	passing bool
	// limit is the relay's variable, for a blow that cuts the link at the chosen byte.
	limit string
}

func kill(processes ...*os.Process) {
	for _, p := range processes {
		if p != nil {
			_ = p.Kill()
		}
	}
}

// killing returns the strike that kills the processes that chosen returns.
func killing(chosen func(step) []*os.Process) func(step) syscall.Errno {
	return func(s step) syscall.Errno {
		kill(chosen(s)...)
		return 0
	}
}

var (
	killCaller = blow{name: "kill caller", passing: true, strike: killing(func(s step) []*os.Process { return []*os.Process{s.caller} })}
	killBoth   = blow{name: "kill both", strike: killing(func(s step) []*os.Process { return []*os.Process{s.agent, s.client} })}
	diskError  = blow{name: "disk error", strike: func(step) syscall.Errno { return syscall.EIO }}
	stepBlows  = []blow{
		killCaller, killBoth,
		{name: "kill other", passing: true, strike: killing(func(s step) []*os.Process {
			return slices.DeleteFunc([]*os.Process{s.agent, s.client}, func(p *os.Process) bool { return p == s.caller })
		})},
		{name: "interrupt", strike: func(s step) syscall.Errno {
			_ = s.client.Signal(os.Interrupt)
			return 0
		}},
		diskError,
		{name: "disk full", lasting: true, strike: func(s step) syscall.Errno {
			if s.call == unix.SYS_UNLINKAT || s.call == unix.SYS_FCHMOD || s.call == unix.SYS_UTIMENSAT {
				return 0
			}
			return syscall.ENOSPC
		}},
	}
	cutUp, cutDown = blow{name: "cut up", limit: upLimit}, blow{name: "cut down", limit: downLimit}
)

// strike runs sow, and deals it a blow at a step or a byte.
func (w *world) strike(b blow, at int, args ...string) e2e.Output {
	w.Helper()
	cmd := w.Command(args...)
	if b.limit != "" {
		cmd.Env = append(slices.Clip(cmd.Env), fmt.Sprint(b.limit, "=", at))
	}
	out, _ := w.stepThrough(cmd, func(s step) syscall.Errno {
		if b.strike != nil && (s.number == at || b.lasting && s.number > at) {
			return b.strike(s)
		}
		return 0
	}, w.stopWatch(args, b.passing))
	if strings.Contains(out.Stderr, "goroutine ") {
		w.Fatalf("a panic:\n%s", out.Stderr)
	}
	return out
}

// extent is how many steps a command takes, and how many bytes cross each way.
type extent struct{ steps, up, down int }

func (w *world) measure(args ...string) (e extent) {
	w.Helper()
	cmd, counts := w.Command(args...), w.Dir+"/counts"
	cmd.Env = append(slices.Clip(cmd.Env), countsFile+"="+counts)
	out, steps := w.stepThrough(cmd, func(step) syscall.Errno { return 0 }, w.stopWatch(args, true))
	out.Exits(0)
	text, _ := os.ReadFile(counts)
	_, _ = fmt.Sscan(string(text), &e.up, &e.down)
	e.steps = steps
	return e
}

type attempt struct {
	blow
	at int
}

// attempts returns every blow at every step, and as many cuts of the link as two blows take, shuffled.
func attempts(e extent, random *rand.Rand) (all []attempt) {
	// Most turns of the conversation are near its ends.
	offset := func(size int) int {
		near := 1 + random.IntN(min(size, 1500))
		return []int{near, size + 1 - near, 1 + random.IntN(size)}[random.IntN(3)]
	}
	for at := 1; at <= e.steps; at++ {
		for _, b := range stepBlows {
			all = append(all, attempt{b, at})
		}
		if e.up > 0 {
			all = append(all, attempt{cutUp, offset(e.up)}, attempt{cutDown, offset(e.down)})
		}
	}
	random.Shuffle(len(all), func(i, k int) { all[i], all[k] = all[k], all[i] })
	return all
}

func TestCrashAtAnyStep(t *testing.T) {
	t.Parallel()
	shares := 0
	for _, s := range stagings {
		shares += s.share
	}
	runs, seed := setting("SOW_CRASH_RUNS", shares), uint64(setting("SOW_CRASH_SEED", 1))
	for _, staging := range stagings {
		t.Run(staging.name, func(t *testing.T) {
			t.Parallel()
			undisturbed := staging.set(t)
			extent := undisturbed.measure(undisturbed.args...)
			if extent.steps < 10 {
				t.Fatalf("only %d steps were seen", extent.steps)
			}
			all := attempts(extent, rand.New(rand.NewPCG(seed, 0)))
			t.Logf("%+v", extent)
			for i, a := range all[:min(len(all), (runs*staging.share+shares-1)/shares)] {
				t.Run(fmt.Sprintf("%s at %d", a.name, a.at), func(t *testing.T) {
					t.Parallel()
					staging.set(t).survive(a, extent, rand.New(rand.NewPCG(seed, uint64(i))))
				})
			}
		})
	}
}

// survive strikes the scene's command, perhaps twice, and checks every promise after each blow and after a clean run.
func (s scene) survive(a attempt, e extent, random *rand.Rand) {
	local, remote := s.Local.Files(), e2e.Files{}
	if !s.cutShort {
		remote = s.Remote.Files()
	}
	intact := func() {
		s.Helper()
		if oldOrNew(s.Local, local, s.local); !s.cutShort {
			oldOrNew(s.Remote, remote, s.remote)
		}
	}
	out := s.strike(a.blow, a.at, s.args...)
	s.Logf("exit %d\n%s%s", out.Exit, out.Stdout, out.Stderr)
	if intact(); out.Exit == 0 && s.watchUntil == nil {
		oldOrNew(s.Local, s.local, s.local)
		oldOrNew(s.Remote, s.remote, s.remote)
	}
	switch random.IntN(3) {
	case 0:
		at := 1 + random.IntN(e.steps)
		s.Logf("killed again at %d: exit %d", at, s.strike(killBoth, at, s.args...).Exit)
		intact()
	case 1:
		args := s.meanwhile[random.IntN(len(s.meanwhile))]
		out := s.try(args)
		s.Logf("%s: exit %d\n%s%s", args, out.Exit, out.Stdout, out.Stderr)
		intact()
	}
	if s.watchUntil != nil {
		s.strike(blow{passing: true}, 0, s.args...)
	} else if out := s.try(append(s.args, "--json")); s.over == "" || failureOf(out).Code != s.over {
		out.Exits(0)
	}
	holds(s.Local, s.local)
	holds(s.Remote, s.remote)
	if s.checkAttributes != nil && out.Exit != 3 && a.name != diskError.name {
		s.checkAttributes()
	}
	s.afterwards(random)
}
