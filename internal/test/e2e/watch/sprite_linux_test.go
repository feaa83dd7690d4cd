package watch

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport/sprite"
)

const box = "box"

func onSprite(t *testing.T) (*world, simtest.Sim) {
	t.Helper()
	w, sim := unseeded(t, files{"a": "a"}), simtest.Start(t, 0)
	w.Env = append(w.Env, "SPRITES_API_URL="+sim.URL, "SPRITES_TOKEN="+sim.Token)
	w.Remote.Root = sim.Home(box) + "/workspace"
	w.Sow(0, "seed", ".", "sprite://"+box)
	return w, sim
}

func TestOnASpriteWithEveryFault(t *testing.T) {
	t.Parallel()
	w, sim := onSprite(t)
	sim.SetFaults(spritesim.Survivable)
	x := w.start(w.Command("watch", "--json"))
	x.expect("ready")
	w.roundTrip()
	w.carries(w.Remote, w.Local, "down", noise(1, 3<<20))
	w.carries(w.Local, w.Remote, "up", noise(2, 3<<20))
	sim.Sleep(box, true)
	w.roundTrip()
	x.stop()
	w.converges()
}

func TestASpriteIsLetSleep(t *testing.T) {
	t.Parallel()
	w, sim := onSprite(t)
	x := w.watch("--idle", "300ms")
	// fallsAsleep stands in for the service's idle time, and returns once the watch has seen the result.
	fallsAsleep := func() {
		t.Helper()
		x.expect("asleep")
		sim.Sleep(box, false)
		asked := make(chan struct{}, 100)
		sim.SetHook(func(spritesim.Request) spritesim.Action {
			asked <- struct{}{}
			return spritesim.Pass
		})
		w.until("the watch has asked twice", func() bool { return len(asked) >= 2 })
		sim.SetHook(nil)
		if info, err := sim.Client.Get(t.Context(), box); err != nil || info.Status == sprite.Running {
			t.Fatalf("the watch keeps the Sprite awake: %v, %v", info.Status, err)
		}
	}
	fallsAsleep()
	w.carries(w.Local, w.Remote, "a", "wakes it")
	x.expect("resumed", "changed here")
	fallsAsleep()

	// Another command wakes the Sprite, and keeps the watch from letting go for as long as it runs.
	cmd := w.Command("exec", "--no-push", "--", "sh", "-c", "echo theirs > b; until [ -e done ]; do sleep 0.05; done")
	e2e.Must(t, cmd.Start())
	w.arrives(w.Local, "b", "theirs\n")
	x.expect("resumed", "running")
	slept := x.count("asleep", "")
	awaitQuestions(w, sim, 3)
	x.counts(slept, "asleep", "")
	w.Local.Write(files{"done": ""})
	e2e.Must(t, cmd.Wait())
	w.until("the watch lets go again", func() bool { return x.count("asleep", "") > slept })
	x.stop()
}

// awaitQuestions returns once the watch has asked n more times which commands run, as it does when it would let go.
func awaitQuestions(w *world, sim simtest.Sim, n int32) {
	var asked atomic.Int32
	sim.SetHook(func(r spritesim.Request) spritesim.Action {
		if strings.HasSuffix(r.URL.Path, "/exec") && r.Header.Get("Upgrade") == "" {
			asked.Add(1)
		}
		return spritesim.Pass
	})
	defer sim.SetHook(nil)
	w.until("the watch has asked about other commands", func() bool { return asked.Load() >= n })
}

func TestADetachedCommandDoesNotKeepTheWatchConnected(t *testing.T) {
	t.Parallel()
	w, sim := onSprite(t)
	sim.SetFaults(spritesim.OddLists)
	client, err := sprite.New(sprite.Options{Getenv: sim.Getenv, MaxRunAfterDisconnect: new(time.Duration(0))})
	e2e.Must(t, err)
	console, err := client.Transport(box).Start(t.Context(), "printf .; sleep 600")
	e2e.Must(t, err)
	_, err = console.Read(make([]byte, 1))
	e2e.Must(t, errors.Join(err, console.Close()))
	x := w.watch("--idle", "300ms")
	x.expect("asleep")
	x.stop()
	if left, err := client.Sessions(t.Context(), box); err != nil || len(left) == 0 {
		t.Errorf("the detached command has gone: %v", err)
	}
}

func TestKeepAwake(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	w, sim := onSprite(t)
	// A watch without the flag, and with a longer patience, shows that there was time to let go.
	other := t.TempDir()
	w.Sow(0, "seed", other, "sprite://"+box+"-too")
	kept := w.watch("--idle", "1ms", "--keep-awake")
	plain := w.start(w.Command("-C", other, "watch", "--json", "--idle", "300ms"))
	plain.expect("asleep")
	w.roundTrip()
	if !sim.Leased(box) {
		t.Error("the watch holds no lease")
	}
	plain.stop()
	kept.stop()
	kept.counts(0, "asleep", "")
	if sim.Leased(box) {
		t.Error("the lease outlives the watch")
	}
}
