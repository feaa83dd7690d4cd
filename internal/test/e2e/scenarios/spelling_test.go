package scenarios_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestTwoSpellingsOfAPathAreOneWorkspace(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{})
	disk := exFAT(t)
	defer w.AwaitSandbox()
	w.Local.Root = disk + "/Code"
	w.Local.Write(files{"a": "1", "token": "dummy"})
	w.Sow(0, "seed", disk+"/code", w.Remote.Root, "--secret", disk+"/CODE/token:run/token")
	w.Remote.Write(files{"a": "2"})
	w.Sow(0, "-C", disk+"/CODE", "pull", "a")
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "2", "run/token": "dummy"})
	w.Shell(w.Local, "grep -q 2 a")
}
