package remote_test

import (
	"testing"

	"github.com/sow/sow/internal/e2e"
)

// scannedOnce returns a world whose agent has a scan to repeat, as soon as the next pull starts it.
func scannedOnce(t *testing.T, content files) *e2e.World {
	t.Parallel()
	w := e2e.New(t, content)
	w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", e2e.ShellRSH, "--remote-state", w.Dir+"/remote-state")
	w.Sow(0, "pull")
	return w
}

func TestAnEarlyScanServesOnlyTheSameSelection(t *testing.T) {
	w := scannedOnce(t, files{".gitignore": "out/\n"})
	w.Remote.Write(files{"new": "1", "out/result": "1"})
	w.Sow(0, "pull")
	w.Local.Is(files{".gitignore": "out/\n", "new": "1"})
	w.Sow(0, "pull", "--pull-include", "out/")
	w.Local.Is(w.Remote.Files())
}

func TestAnEarlyScanDoesNotServeALateRequest(t *testing.T) {
	w := scannedOnce(t, files{"a": "1"})
	w.Sow(0, "link", "edit", "--rsh", `sh -c 'shift; { sleep 0.3; printf 1 > `+w.Remote.Path("late")+`; sleep 1.2; cat; } | sh -c "$*"' rsh`)
	w.Sow(0, "pull")
	w.Local.Is(files{"a": "1", "late": "1"})
}
