package crash

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// watchScene has a watch with a batch to make in each direction.
func watchScene(t testing.TB) scene {
	w, _, after, _ := diverged(t)
	w.watchUntil = after
	return scene{
		world: w, args: []string{"watch"}, local: after, remote: after, meanwhile: [][]string{{"status"}, {"pull"}, {"push"}},
		afterwards: func(*rand.Rand) {
			// The watch may have been stopped between a change and its commit.
			w.agreeOn(after)
			become(w.Remote, original)
			w.agreeOn(original)
		},
	}
}

// glancing reads a tree that is being changed, where a file may go between its name and its content.
type glancing struct{ testing.TB }

func (glancing) Fatal(...any) {}

// stopWatch returns, if args start a watch, the function that ends it once its
// work is done, or unless it must finish that, after it has idled for a while.
func (w *world) stopWatch(args []string, mustFinish bool) func(client *os.Process) {
	if args[0] != "watch" {
		return nil
	}
	done := func(tree e2e.Tree) bool {
		return differences(e2e.Tree{TB: glancing{w}, Root: tree.Root}, w.watchUntil) == ""
	}
	idled, stopped := 0, false
	return func(client *os.Process) {
		if idled++; !stopped && (!mustFinish && idled > 25 || done(w.Local) && done(w.Remote)) {
			stopped = client.Signal(os.Interrupt) == nil
		}
	}
}
