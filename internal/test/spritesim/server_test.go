package spritesim_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/transport/sprite"
)

const box = "box"

var must = check.Must

type outcome struct {
	stdout, stderr string
	exited         bool
	status         int
}

// naive runs a script as a client that knows of no fault would.
func naive(t *testing.T, server *spritesim.Server, name, script string) (o outcome) {
	t.Helper()
	ws, resp, err := websocket.Dial(t.Context(), server.URL+"/v1/sprites/"+name+"/exec?"+url.Values{"cmd": {"sh", "-c", script}}.Encode(),
		&websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + server.Token}}})
	if resp == nil {
		t.Fatal(err)
	}
	if o.status = resp.StatusCode; err != nil {
		return o
	}
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(-1)
	var streams [4][]byte
	for len(streams[3]) == 0 {
		kind, message, err := ws.Read(t.Context())
		if err != nil {
			break
		}
		if kind == websocket.MessageBinary {
			streams[message[0]] = append(streams[message[0]], message[1:]...)
		}
	}
	return outcome{string(streams[1]), string(streams[2]), len(streams[3]) > 0, o.status}
}

func TestEachSpriteHasItsOwnHomeAndACleanEnvironment(t *testing.T) {
	t.Setenv("HOST_ONLY", "leaked")
	_, before := os.Lstat(sprite.Home)
	sim := simtest.Start(t, 0, "one", "two")
	if got := naive(t, sim.Server, "one", `echo "$HOME $PWD $HOST_ONLY" | tee file`).stdout; got != "/home/sprite /home/sprite \n" {
		t.Errorf("got %q", got)
	}
	if got := naive(t, sim.Server, "two", "ls -A /home /home/sprite").stdout; got != "/home:\nsprite\n\n/home/sprite:\n" {
		t.Errorf("the other Sprite sees %q", got)
	}
	_, err := os.Stat(filepath.Join(sim.Home("one"), "file"))
	must(t, err)
	if _, after := os.Lstat(sprite.Home); (before == nil) != (after == nil) {
		t.Error("the host gained a /home/sprite")
	}
}

func TestOnlyAWarmSpriteKeepsItsProcesses(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	naive(t, sim.Server, box, "sleep 600 >/dev/null 2>&1 & echo $! >pid")
	for _, want := range []sprite.Status{sprite.Warm, sprite.Cold} {
		sim.Sleep(box, want == sprite.Cold)
		info, err := sim.Client.Get(t.Context(), box)
		must(t, err)
		alive := strings.Contains(naive(t, sim.Server, box, `read -r p <pid; [ $p = $$ ] || exec cat /proc/$p/comm`).stdout, "sleep")
		if info.Status != want || alive != (want == sprite.Warm) {
			t.Errorf("want %s: the status is %s, and alive is %v", want, info.Status, alive)
		}
	}
}

func TestFaultsBiteOnlyWhenOn(t *testing.T) {
	t.Parallel()
	for f, c := range map[spritesim.Faults]struct {
		script string
		bitten func(outcome) bool
	}{
		spritesim.StdoutLoss:     {"head -c 4194304 /dev/zero", func(o outcome) bool { return o.exited && len(o.stdout) < 2<<20 }},
		spritesim.LateAttach:     {"printf %40000s x", func(o outcome) bool { return len(o.stdout) < 40000 }},
		spritesim.StderrAsStdout: {"echo x >&2", func(o outcome) bool { return o.stdout == "x\n" }},
		spritesim.LostShortExec:  {"echo x", func(o outcome) bool { return !o.exited && o.stdout == "" }},
		spritesim.SlowWake:       {"true", func(o outcome) bool { return o.status == http.StatusServiceUnavailable }},
		spritesim.RateLimit:      {"true", func(o outcome) bool { return o.status == http.StatusTooManyRequests }},
	} {
		t.Run(f.String(), func(t *testing.T) {
			t.Parallel()
			for _, faults := range []spritesim.Faults{0, f} {
				sim, bitten := simtest.Start(t, faults, box), false
				for range 10 {
					bitten = bitten || c.bitten(naive(t, sim.Server, box, c.script))
				}
				if bitten != (faults != 0) {
					t.Errorf("with the faults %q, bitten is %v", faults, bitten)
				}
			}
		})
	}
}

func TestADataDirectoryOutlivesTheServer(t *testing.T) {
	t.Parallel()
	simtest.Start(t, 0) // Skips where no simulator can run.
	dir := t.TempDir()
	var outputs []string
	for _, first := range []bool{true, false} {
		server, err := spritesim.Start(spritesim.Options{Dir: dir})
		must(t, err)
		if first {
			client, err := sprite.New(sprite.Options{Getenv: server.Getenv})
			must(t, err)
			_, err = client.Create(t.Context(), sprite.Spec{Name: box})
			must(t, err)
		}
		outputs = append(outputs, naive(t, server, box, "printf x >>file; cat file").stdout)
		must(t, server.Close())
	}
	if !slices.Equal(outputs, []string{"x", "xx"}) {
		t.Errorf("got %q", outputs)
	}
}

func TestListensOnLoopbackOnly(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "127.0.0.1"} {
		if _, err := spritesim.Start(spritesim.Options{Listen: address}); !fault.Is(err, "bad_listen_address") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
