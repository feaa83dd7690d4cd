package remote_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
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

func TestPatchesThatComeAheadOfAPullRespectItsPlan(t *testing.T) {
	// Enough is edited for the agent not to wait for the request.
	text := "first\n" + strings.Repeat("a line of text\n", 10_000)
	for name, c := range map[string]struct {
		local, want files
		exit        int
	}{
		"taken":       {nil, files{"a": text + "a", "b": text + "b"}, 0},
		"merged":      {files{"a": "ours\n" + text}, files{"a": "ours\n" + text + "a", "b": text + "b"}, 0},
		"in conflict": {files{"a": "\x00"}, files{"a": "\x00", "b": text + "b"}, 3},
		"all agreed":  {files{"a": text + "a", "b": text + "b"}, files{"a": text + "a", "b": text + "b"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := scannedOnce(t, files{"a": text, "b": text})
			w.Remote.Write(files{"a": text + "a", "b": text + "b"})
			w.Local.Write(c.local)
			w.Sow(c.exit, "pull")
			w.Local.Is(c.want)
		})
	}
}

func TestAnOpenLinkGoesOnAfterPatchesThatNothingAskedFor(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("a line of text\n", 20_000)
	w := e2e.Seeded(t, files{"a": text})
	l, err := seed.Open(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State})
	e2e.Must(t, err)
	defer l.Close()
	for round := range 20 {
		text += "more\n"
		if w.Remote.Write(files{"a": text}); round%2 == 0 {
			w.Local.Write(files{"a": text})
		}
		result, err := pullback.Pull(t.Context(), l, pullback.Options{})
		e2e.Must(t, err)
		equal(t, result.Modified, round%2)
		_, err = seed.Exec(t.Context(), l, seed.ExecOptions{Args: []string{"true"}})
		e2e.Must(t, err)
		w.Local.Is(files{"a": text})
	}
}
