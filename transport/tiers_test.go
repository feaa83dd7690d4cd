package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/transporttest"
)

// TestMain gives the agent that these tests build a cache of its own.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sow-cache")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	finder = install.NewFinder(dir)
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

var finder install.Finder

// cached makes a transport use the tests' cache, as a link makes it use its own.
type cached struct {
	transport.Transport
	patience time.Duration
}

func (c cached) Start(ctx context.Context, script string) (transport.Conn, error) {
	if err := buildAgent(); err != nil {
		return nil, err
	}
	return c.Transport.Start(install.With(ctx, &install.Installer{Finder: finder, Patience: c.patience}), script)
}

var buildAgent = sync.OnceValue(func() error {
	_, err := (&install.Installer{Finder: finder}).Upload(context.Background(), install.Report{Platform: install.HostPlatform})
	return err
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// relays returns the processes that run p's agent.
func relays(t *testing.T, p sandboxsim.Provider) (pids []int) {
	out, err := exec.Command(testenv.Need(t, "ps"), "-A", "-ww", "-o", "pid=,args=").Output()
	must(t, err)
	for line := range strings.Lines(string(out)) {
		if words := strings.Fields(line); len(words) > 1 && strings.HasPrefix(words[1], p.Home()+"/") {
			pid, err := strconv.Atoi(words[0])
			must(t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

// newSandbox returns p in a directory of its own, which the test must leave with only the agent in it.
func newSandbox(t *testing.T, p sandboxsim.Provider) sandboxsim.Provider {
	// The path is too long for a socket's address.
	p.Dir = filepath.Join(t.TempDir(), strings.Repeat("it's-long", 12))
	t.Cleanup(func() {
		eventually(t, "the relays to end", func() bool { return len(relays(t, p)) == 0 })
		eventually(t, "the spools and uploads to go", func() bool {
			spools, _ := os.ReadDir(p.Home() + "/.local/state/sow/spool")
			agents, _ := os.ReadDir(p.Home() + "/.local/state/sow/agents")
			return len(spools) == 0 && len(agents) <= 1
		})
	})
	return p
}

func newCalls(t *testing.T, s transport.Sandbox) transport.Transport {
	calls := transport.NewCalls(s)
	t.Cleanup(func() { must(t, calls.Shutdown(context.Background())) })
	return cached{Transport: calls}
}

func checkEcho(t *testing.T, tr transport.Transport, size int) {
	t.Helper()
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	got, err := transport.Output(t.Context(), tr, "cat", bytes.NewReader(data))
	if err != nil || !bytes.Equal(got, data) {
		t.Errorf("sent %d bytes, and got %d back: %v", size, len(got), err)
	}
}

func TestCalls(t *testing.T) {
	t.Run("run only", func(t *testing.T) {
		t.Parallel()
		p := newSandbox(t, sandboxsim.Provider{})
		transporttest.Run(t, newCalls(t, transport.Sandbox{Run: p.Run}))
	})
	t.Run("every fault", func(t *testing.T) {
		t.Parallel()
		p := newSandbox(t, sandboxsim.Provider{
			Delay: 2 * time.Millisecond, FailEvery: 5, RepeatEvery: 3, Rate: 40, KillAfter: 5 * time.Second,
		})
		transporttest.Run(t, newCalls(t, p.Sandbox()))
	})
}

func TestCallsFitThemselvesToTheProvider(t *testing.T) {
	refuse := errors.New("403")
	for name, adjust := range map[string]func(sandboxsim.Provider) transport.Sandbox{
		"replies are cut": func(p sandboxsim.Provider) transport.Sandbox {
			p.MaxReply = 100_000
			return transport.Sandbox{Run: p.Run, Put: p.Put}
		},
		"files are refused": func(p sandboxsim.Provider) transport.Sandbox {
			return transport.Sandbox{
				Run: p.Run,
				Put: func(ctx context.Context, path string, data []byte) error {
					if strings.Contains(path, "/agents/") {
						return p.Put(ctx, path, data)
					}
					return refuse
				},
				Get: func(context.Context, string) ([]byte, error) { return nil, refuse },
			}
		},
		"files are taken for text": func(p sandboxsim.Provider) transport.Sandbox {
			return transport.Sandbox{
				Run: p.Run,
				Put: func(ctx context.Context, path string, data []byte) error {
					return p.Put(ctx, path, bytes.ToValidUTF8(data, []byte("?")))
				},
				Get: func(ctx context.Context, path string) ([]byte, error) {
					data, err := p.Get(ctx, path)
					return bytes.ToValidUTF8(data, []byte("?")), err
				},
			}
		},
		"calls run one at a time": func(p sandboxsim.Provider) transport.Sandbox {
			var turn sync.Mutex
			return transport.Sandbox{Put: p.Put, Run: func(ctx context.Context, script string) (int, string, error) {
				turn.Lock()
				defer turn.Unlock()
				return p.Run(ctx, script)
			}}
		},
		"what looks like a path is cleaned": func(p sandboxsim.Provider) transport.Sandbox {
			return transport.Sandbox{Put: p.Put, Run: func(ctx context.Context, script string) (int, string, error) {
				if filepath.IsAbs(strings.TrimPrefix(script, "'")) {
					script = filepath.Clean(script)
				}
				return p.Run(ctx, script)
			}}
		},
		"one call is allowed": func(p sandboxsim.Provider) transport.Sandbox {
			return transport.Sandbox{Run: p.Run, Put: p.Put, MaxCalls: 1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newCalls(t, adjust(newSandbox(t, sandboxsim.Provider{})))
			for range 2 {
				checkEcho(t, tr, 1<<20)
			}
		})
	}
}

func TestCallsOutlastTheProvidersTimeLimit(t *testing.T) {
	t.Parallel()
	p := newSandbox(t, sandboxsim.Provider{})
	checkEcho(t, newCalls(t, p.Sandbox()), 1)
	p.KillAfter = 700 * time.Millisecond
	conn, err := newCalls(t, p.Sandbox()).Start(t.Context(), "echo ready; read -r line; sleep 2; echo done")
	must(t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.ReadFull(conn, make([]byte, len("ready\n")))
	must(t, err)
	time.Sleep(100 * time.Millisecond) // So that two calls meet, and the relay lets them wait long.
	_, err = io.WriteString(conn, "go\n")
	must(t, err)
	if got, err := io.ReadAll(conn); string(got) != "done\n" || err != nil {
		t.Errorf("got %q, %v, %v", got, err, conn.Wait())
	}
}

func TestCallsHoldBackWhatIsNotRead(t *testing.T) {
	t.Parallel()
	tr := newCalls(t, newSandbox(t, sandboxsim.Provider{}).Sandbox())
	conn, err := tr.Start(t.Context(), "cat")
	must(t, err)
	defer func() { _ = conn.Close() }()
	const size = 96 << 20
	var written atomic.Int64
	go func() {
		for piece := make([]byte, 1<<20); written.Load() < size; written.Add(1 << 20) {
			if _, err := conn.Write(piece); err != nil {
				return
			}
		}
		_ = conn.CloseWrite()
	}()
	eventually(t, "the windows to fill", func() bool { return written.Load() >= 24<<20 })
	time.Sleep(500 * time.Millisecond)
	if written.Load() == size {
		t.Error("all was accepted while nothing was read")
	}
	if n, err := io.Copy(io.Discard, conn); n != size || err != nil {
		t.Errorf("got %d bytes, %v, %v", n, err, conn.Wait())
	}
}

func TestCallsNameAKilledRelay(t *testing.T) {
	t.Parallel()
	p := newSandbox(t, sandboxsim.Provider{})
	tr := newCalls(t, p.Sandbox())
	conn, err := tr.Start(t.Context(), "echo $PPID; cat")
	must(t, err)
	defer func() { _ = conn.Close() }()
	var pid int
	_, err = fmt.Fscanln(conn, &pid)
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	if err := conn.Wait(); !fault.Is(err, "agent_killed") || !fault.From(err).Retryable {
		t.Errorf("got %v", err)
	}
	checkEcho(t, tr, 10)
}

func TestCallsThatNeverWorkEndInAMessage(t *testing.T) {
	hang := make(chan struct{})
	defer close(hang)
	for want, run := range map[string]func() (int, string, error){
		"no such sandbox": func() (int, string, error) { return 0, "", errors.New("no such sandbox") },
		"sh: not found":   func() (int, string, error) { return 127, "sh: not found", nil },
		"no answer":       func() (int, string, error) { <-hang; return 0, "", io.EOF },
		"bad key":         func() (int, string, error) { return 0, "", &transport.Error{Code: "no_access", Message: "bad key"} },
	} {
		tr := newCalls(t, transport.Sandbox{
			Run:      func(context.Context, string) (int, string, error) { return run() },
			Patience: 90 * time.Millisecond,
		})
		if _, err := transport.Output(t.Context(), tr, "true", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestCallsCancelledInAnInstallLeaveNothing(t *testing.T) {
	t.Parallel()
	p := newSandbox(t, sandboxsim.Provider{})
	ctx, cancel := context.WithCancel(t.Context())
	var calls atomic.Int32
	tr := newCalls(t, transport.Sandbox{MaxCalls: 1, Run: func(ctx context.Context, script string) (int, string, error) {
		if calls.Add(1) == 5 {
			cancel()
			return 0, "", context.Canceled
		}
		return p.Run(ctx, script)
	}})
	if _, err := transport.Output(ctx, tr, "true", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestText(t *testing.T) {
	for name, p := range map[string]sandboxsim.Provider{"plain": {}, "echo and lines": {Echo: true, Lines: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			transporttest.Run(t, cached{Transport: transport.NewText(newSandbox(t, p).Spawn())})
		})
	}
}

// piped runs scripts through a shell command, in which $0 is the script.
type piped struct {
	transport.Transport
	command string
}

func (p piped) Start(ctx context.Context, script string) (transport.Conn, error) {
	return p.Transport.Start(ctx, "exec sh -c "+quote.Shell(p.command)+" "+quote.Shell(script))
}

// untimed gives a login any time, as ssh does.
type untimed struct{ transport.Transport }

type untimedConn struct{ transport.Conn }

func (untimedConn) Untimed() bool { return true }

func (u untimed) Start(ctx context.Context, script string) (transport.Conn, error) {
	conn, err := u.Transport.Start(ctx, script)
	return untimedConn{conn}, err
}

func TestTextOnATerminal(t *testing.T) {
	t.Parallel()
	spawn := newSandbox(t, sandboxsim.Provider{}).Spawn()
	checkEcho(t, cached{Transport: transport.NewText(piped{spawn, `SHELL=/bin/sh ` + testenv.Need(t, "script") + ` -qec "$0" /dev/null`})}, 100_000)
}

func TestTextNamesABadChannel(t *testing.T) {
	t.Parallel()
	spawn := newSandbox(t, sandboxsim.Provider{}).Spawn()
	checkEcho(t, cached{Transport: transport.NewText(spawn)}, 1)
	for _, c := range []struct {
		command, code string
		patience      time.Duration
	}{
		{`sh -c "$0" | tail`, "no_answer", 100 * time.Millisecond},
		{`tail | sh -c "$0"`, "stalled", 200 * time.Millisecond},
		{`sh -c "$0" | { n=0; while read -r l; do [ $((n += 1)) = 9 ] || echo "$l"; done; }`, "connection_lost", 0},
	} {
		var channel transport.Transport = piped{spawn, c.command}
		if c.code != "no_answer" {
			channel = untimed{channel}
		}
		tr := cached{transport.NewText(channel), c.patience}
		if _, err := transport.Output(t.Context(), tr, "head -c 100000 /dev/zero", nil); !fault.Is(err, c.code) {
			t.Errorf("%s: got %v, want %s", c.command, err, c.code)
		}
	}
}
