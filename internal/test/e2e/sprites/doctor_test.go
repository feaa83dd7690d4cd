package sprites_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/seed/doctor"
)

// examine runs the doctor, and returns the names of the remote's checks, each with its status unless that is ok.
func (w *world) examine(exit int, args ...string) string {
	w.Helper()
	var found []string
	for _, c := range e2e.Result[doctor.Report](w.Sow(exit, append([]string{"doctor", "--json"}, args...)...)).Checks {
		if (c.Status == doctor.OK) != (c.Fix == "") {
			w.Errorf("a fix goes with a finding: %+v", c)
		}
		if c.Status == doctor.Failed {
			c.Name += "!"
		}
		if c.Target != "" || c.Status == doctor.Failed {
			found = append(found, c.Name)
		}
	}
	return strings.Join(found, " ")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"dir/a": "1"})
	w.Sow(0, "doctor").Says("This machine", "inotify allows")
	w.Sow(0, "doctor", target).Says("needs 2\n", "there is no Sprite box", "fix: create it")
	equal(t, "Sprites", len(w.sprites()), 0)
	w.seed()
	equal(t, "a Sprite", w.examine(0), "credentials reachability agent git disk watch_limit")
	equal(t, "a dry run", w.examine(0, box, "-n"), "credentials reachability git disk watch_limit")
	equal(t, "a host", w.examine(0, "host:~/it's/new", "--rsh", e2e.ShellRSH), "reachability agent git disk watch_limit")
	equal(t, "a host that is down", w.examine(1, "host:ws", "--rsh", "false"), "reachability!")
	equal(t, "no room for the agent", w.examine(1, "host:ws", "--rsh", e2e.ShellRSH, "--remote-state", w.Local.Path("dir/a/state")),
		"reachability agent! git disk watch_limit")
	equal(t, "links after the checks", strings.Count(w.Sow(0, "link", "list").Stdout, "\n"), 1)

	healthy := slices.Clone(w.Env)
	w.Env = append(healthy, "SPRITES_TOKEN=wrong")
	equal(t, "a wrong token", w.examine(1), "credentials!")
	w.Env = append(healthy, "SOW_STATE_DIR="+os.DevNull+"/state")
	equal(t, "no state", w.examine(1), "state!")
	w.Env = healthy
	w.Local.Write(e2e.Files{"sow.toml": "exclud = []"})
	equal(t, "a bad sow.toml", w.examine(1), "config!")
}
