package pullback_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// turns runs shell commands, each between a push and a pull, on a link that stays open.
type turns struct {
	*e2e.World
	link *seed.Link
}

func openTurns(t *testing.T, setup string) turns {
	w := e2e.New(t, e2e.Files{"a": "one\n", "b": "b\n"})
	w.Shell(w.Local, setup)
	l, err := seed.Join(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, FollowEvents: true}, w.Remote.Root)
	e2e.Must(t, err)
	t.Cleanup(l.Close)
	_, err = seed.Seed(t.Context(), l, seed.Options{})
	e2e.Must(t, err)
	x := turns{w, l}
	// From the second turn on, the link neither greets nor asks for a scan.
	x.prints("true", "")
	return x
}

func (x turns) run(script string) (string, *pullback.RunResult, error) {
	var printed strings.Builder
	o := pullback.RunOptions{ExecOptions: seed.ExecOptions{Args: []string{"sh", "-c", script}, Stdout: &printed}}
	result, err := pullback.Run(x.Context(), x.link, o)
	return printed.String(), result, err
}

func (x turns) prints(script, want string) {
	x.Helper()
	if printed, _, err := x.run(script); printed != want || err != nil {
		x.Fatalf("%s: printed %q, %v; want %q", script, printed, err, want)
	}
}

func (x turns) refuses(code string) {
	x.Helper()
	_, result, err := x.run("touch ran")
	if _, ran := x.Remote.Files()["ran"]; !fault.Is(err, code) || result.ExecResult != nil || ran {
		x.Fatalf("got %v, and the command ran: %v; want %s", err, ran, code)
	}
}

func TestATurnsCommandSeesThePushAndItsPullSeesTheCommand(t *testing.T) {
	x := openTurns(t, "git init -q && git add -A && git commit -qm first")
	for i := range 12 {
		text := strconv.Itoa(i / 2 * 2)
		// Every other turn has nothing to push, and every third commits.
		if i%2 == 0 {
			x.Local.Write(e2e.Files{"new" + text + "/a": text})
		}
		script := fmt.Sprintf("cat new%s/a; echo %d >out", text, i)
		if i%3 == 0 {
			script += "; git add -A; git commit -qm turn"
		}
		x.prints(script, text)
		x.Local.Is(x.Remote.Files())
	}
	if here, there := x.Shell(x.Local, "git rev-parse HEAD"), x.Shell(x.Remote, "git rev-parse HEAD"); here != there {
		t.Errorf("HEAD is %s here, and %s there", here, there)
	}
}

func TestATurnRunsNothingAfterAConflict(t *testing.T) {
	x := openTurns(t, "true")
	x.Local.Write(e2e.Files{"a": "mine\n"})
	x.Remote.Write(e2e.Files{"a": "theirs\n"})
	x.refuses(link.CodePushIncomplete)
	x.Local.Write(e2e.Files{"a": "one\n"})
	x.prints("cat a", "theirs\n")
	x.Local.Is(e2e.Files{"a": "theirs\n", "b": "b\n"})
}

func TestATurnNoticesWhatHappenedBehindItsBack(t *testing.T) {
	x := openTurns(t, "git init -q && git add -A && git commit -qm first")
	x.Shell(x.Remote, "echo two >b && git commit -qam second")
	x.Local.Write(e2e.Files{"a": "mine\n"})
	x.prints("cat a b", "mine\ntwo\n")

	x.Remote.Remove("a", "b")
	x.refuses(link.CodeRemoteEmptied)
	x.Remote.Write(e2e.Files{"a": "mine\n", "b": "two\n"})
	x.prints("cat a", "mine\n")
}
