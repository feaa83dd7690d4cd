package guards_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// volume is a directory that a test mounts at "uploads" in one side.
type volume struct {
	e2e.Tree
	at string
}

func (v volume) mount() {
	e2e.Must(v, os.MkdirAll(v.at, 0o755))
	if err := syscall.Mount(v.Root, v.at, "", syscall.MS_BIND, ""); err != nil {
		v.Skipf("this machine cannot mount: %v", err)
	}
	v.Cleanup(func() { _ = syscall.Unmount(v.at, syscall.MNT_DETACH) })
}

func (v volume) unmount() { e2e.Must(v, syscall.Unmount(v.at, syscall.MNT_DETACH)) }

var uploads = e2e.Files{"a": "1", "uploads/one": "1", "uploads/d/two": "2"}

// onEitherSide runs a test with a volume in one side. carry is the command that takes that side's changes to the other.
func onEitherSide(t *testing.T, test func(w world, v volume, side, other e2e.Tree, carry string)) {
	for _, carry := range []string{"push", "pull"} {
		t.Run(carry, func(t *testing.T) {
			w := unseeded(t, "true")
			side, other := w.Local, w.Remote
			if carry == "pull" {
				side, other = other, side
			}
			v := volume{e2e.Tree{TB: t, Root: t.TempDir()}, side.Path("uploads")}
			v.mount()
			w.Local.Write(uploads)
			w.Sow(0, "seed", ".", w.Remote.Root, "--adopt")
			test(w, v, side, other, carry)
		})
	}
}

func TestAVolumeThatIsAwayIsNoDeletion(t *testing.T) {
	onEitherSide(t, func(w world, v volume, side, other e2e.Tree, carry string) {
		v.unmount()
		side.Write(e2e.Files{"a": "2"})
		other.Write(e2e.Files{"uploads/one": "edited"})
		w.Sow(3, carry, "--yes").Says("uploads is no longer mounted")
		w.Sow(3, "pull")
		w.Sow(3, "push")
		side.Is(e2e.Files{"a": "2", "uploads/": ""})
		other.Is(e2e.Files{"a": "2", "uploads/one": "edited", "uploads/d/two": "2"})

		v.mount()
		side.Remove("uploads/d")
		w.Sow(0, "pull")
		w.Sow(0, "push")
		side.Is(e2e.Files{"a": "2", "uploads/one": "edited"})
		w.inStep()
	})
}

func TestAVolumeThatIsGoneForGoodIsFilledAsAdvised(t *testing.T) {
	onEitherSide(t, func(w world, v volume, side, _ e2e.Tree, carry string) {
		v.unmount()
		side.Remove("uploads")
		advice := map[string]string{"push": "sow pull --adopt", "pull": "sow seed " + w.Local.Root + " " + w.Remote.Root + " --adopt"}[carry]
		w.Sow(3, carry).Says("`" + advice + "`")
		w.here(advice)
		side.Is(uploads)
		w.inStep()
	})
}

func TestAnEmptyVolumeInAnothersPlaceIsNoDeletion(t *testing.T) {
	onEitherSide(t, func(w world, v volume, side, other e2e.Tree, carry string) {
		v.unmount()
		volume{e2e.Tree{TB: w.TB, Root: w.TempDir()}, v.at}.mount()
		w.Sow(0, carry)
		other.Is(uploads)
		w.Sow(0, "pull")
		w.Sow(0, "push")
		side.Is(uploads)
	})
}
