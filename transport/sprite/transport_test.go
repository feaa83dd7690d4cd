package sprite_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
	"github.com/sow/sow/transport/transporttest"
)

const (
	box          = "box"
	streamFaults = spritesim.LateAttach | spritesim.StderrAsStdout | spritesim.LostShortExec | spritesim.SlowClose
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if !fault.Is(err, code) || fault.From(err).Next == "" {
		t.Fatalf("got %v, want the code %s with a next step", err, code)
	}
}

// StdoutLoss is left out: recovering from it is the job of the protocol above a transport.
func TestConformance(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string]spritesim.Faults{"NoFault": 0, "Faults": spritesim.Survivable &^ spritesim.StdoutLoss} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			transporttest.Run(t, simtest.Start(t, faults, box).Client.Transport(box))
		})
	}
}

// TestLiveAccount creates, and bills for, one real Sprite.
func TestLiveAccount(t *testing.T) {
	if os.Getenv("SOW_TEST_LIVE_SPRITES") != "1" {
		t.Skip("set SOW_TEST_LIVE_SPRITES=1 and SPRITES_TOKEN to run against a real account")
	}
	client, err := sprite.New(sprite.Options{})
	must(t, err)
	name := "sow-test-" + strings.ToLower(rand.Text())
	_, err = client.Create(t.Context(), sprite.Spec{Name: name})
	must(t, err)
	t.Cleanup(func() { must(t, client.Destroy(context.Background(), name)) })
	transporttest.Run(t, client.Transport(name))
}

func TestRunIsExactDespiteFaults(t *testing.T) {
	t.Parallel()
	client := simtest.Start(t, streamFaults|spritesim.StdoutLoss, box).Client
	input := []byte(strings.Repeat("\x00\xff\r\n'$x", 8000))
	for range 3 {
		out, err := client.Run(t.Context(), box, "echo noise >&2; cat", input)
		if err != nil || !bytes.Equal(out, input) {
			t.Fatalf("got %d bytes and %v", len(out), err)
		}
		out, err = client.Run(t.Context(), box, "sleep 30 & printf part; echo why >&2; exit 9", input)
		if exit, ok := errors.AsType[*transport.ExitError](err); !ok || *exit != (transport.ExitError{Code: 9, Stderr: "why"}) || string(out) != "part" {
			t.Fatalf("got %q and %v", out, err)
		}
	}
	out, err := client.Run(t.Context(), box, "seq 500000", nil)
	if err != nil || len(out) != sprite.MaxRunOutput || !bytes.HasSuffix(out, []byte("\n500000\n")) {
		t.Fatalf("long output: got %d bytes and %v", len(out), err)
	}
}

func TestScriptStaysOutOfTheURL(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	var query atomic.Value
	sim.SetHook(func(r spritesim.Request) spritesim.Action {
		query.Store(r.URL.RawQuery)
		return spritesim.Pass
	})
	word := strings.Repeat("private", 10000)
	out, err := transport.Output(t.Context(), sim.Client.Transport(box), "printf %s "+word, nil)
	must(t, err)
	if q := query.Load().(string); string(out) != word || strings.Contains(q, "private") || !strings.Contains(q, "max_run_after_disconnect=10s") {
		t.Errorf("got %d bytes, with the query %.200q", len(out), q)
	}
	_, err = sim.Client.Transport(box).Start(t.Context(), strings.Repeat(" ", sprite.MaxScript+1))
	wantCode(t, err, "bad_script")
	_, err = sim.Client.Transport("missing").Start(t.Context(), "true")
	wantCode(t, err, sprite.CodeNotFound)
}

func started(t *testing.T, client *sprite.Client, script string) transport.Conn {
	t.Helper()
	conn, err := client.Transport(box).Start(t.Context(), "printf .; "+script)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.ReadFull(conn, make([]byte, 1))
	must(t, err)
	return conn
}

func TestNoExitIsAFailure(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	conn := started(t, sim.Client, "cat")
	sim.Sleep(box, false)
	wantCode(t, conn.Wait(), sprite.CodeDisconnected)
}

func TestCloseUnblocksWrite(t *testing.T) {
	t.Parallel()
	conn := started(t, simtest.Start(t, 0, box).Client, "head -c 100000 >/dev/null; printf .; sleep 60")
	failed := make(chan error)
	go func() {
		_, err := conn.Write(make([]byte, 64<<20))
		failed <- err
	}()
	_, err := io.ReadFull(conn, make([]byte, 1))
	must(t, err)
	must(t, conn.Close())
	if <-failed == nil {
		t.Error("a Write that nothing read succeeded")
	}
}

func TestSessionsAndMaxRunAfterDisconnect(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	client, err := sprite.New(sprite.Options{Getenv: sim.Getenv, MaxRunAfterDisconnect: new(time.Millisecond)})
	must(t, err)
	conn := started(t, client, "sleep 600")
	for asker, own := range map[*sprite.Client]bool{client: true, sim.Client: false} {
		if sessions, err := asker.Sessions(t.Context(), box); err != nil || len(sessions) != 1 || sessions[0].Own != own {
			t.Fatalf("got %+v and %v, want one with Own=%v", sessions, err, own)
		}
	}
	must(t, conn.Close())
	eventually(t, "the command ends", func() bool {
		sessions, err := client.Sessions(t.Context(), box)
		return err == nil && len(sessions) == 0
	})
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for range 3000 {
		if happened() {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatalf("gave up waiting until %s", what)
}

func TestKeepAwake(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	sim := simtest.StartWith(t, spritesim.Options{IdleAfter: time.Nanosecond}, box)
	client := sim.Client
	is := func(status sprite.Status) bool {
		info, err := client.Get(t.Context(), box)
		return err == nil && info.Status == status
	}

	release, err := client.KeepAwake(t.Context(), box)
	must(t, err)
	eventually(t, "no command runs", func() bool {
		sessions, err := client.Sessions(t.Context(), box)
		return err == nil && len(sessions) == 0
	})
	if !is(sprite.Running) {
		t.Error("the Sprite slept while it was held")
	}
	must(t, release())
	eventually(t, "the Sprite sleeps", func() bool { return is(sprite.Warm) })

	release, err = client.KeepAwake(t.Context(), box)
	must(t, err)
	sim.Sleep(box, true)
	if err := release(); err != nil {
		t.Errorf("releasing a lease that had ended: %v", err)
	}
}

func BenchmarkEcho(b *testing.B) {
	conn, err := simtest.Start(b, 0, box).Client.Transport(box).Start(b.Context(), "cat")
	must(b, err)
	defer func() { _ = conn.Close() }()
	const size = 8 << 20
	data := make([]byte, size)
	b.SetBytes(size)
	for b.Loop() {
		go func() { _, _ = conn.Write(data) }()
		_, err := io.CopyN(io.Discard, conn, size)
		must(b, err)
	}
}

func TestOutputMayListTheLauncher(t *testing.T) {
	t.Parallel()
	client := simtest.Start(t, 0, box).Client
	out, err := client.Run(t.Context(), box, `cat /proc/[0-9]*/cmdline; printf %s "the end"`, nil)
	if err != nil || !bytes.Contains(out, []byte("sow_line")) || !bytes.HasSuffix(out, []byte("the end")) {
		t.Fatalf("got %q and %v", out, err)
	}
}
