// Package script_test runs the transcripts in testdata/script, and reads every command's help.
package script_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sow/sow/internal/test/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

func TestScripts(t *testing.T) {
	dir, err := filepath.Abs("../../../../testdata/script")
	e2e.Must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", e2e.BinDir+":"+env.Getenv("PATH"))
			env.Setenv("HOME", env.WorkDir+"/home")
			env.Setenv("SCRIPTS", dir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is exec for a command that must end with the code in its first argument.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE COMMAND...")
	}
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d", code)
	}
}

var subcommand = regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`)

func TestEveryCommandHasAnExample(t *testing.T) {
	w := e2e.New(t, nil)
	queue := []string{"sow"}
	for i := 0; i < len(queue); i++ {
		help := w.Sow(0, append(strings.Fields(queue[i])[1:], "--help")...).Stdout
		_, examples, _ := strings.Cut(help, "\nExamples:\n")
		if examples, _, _ = strings.Cut(examples, "\n\n"); !strings.Contains(examples, queue[i]) {
			t.Errorf("`%s --help` has no example of it", queue[i])
		}
		_, commands, _ := strings.Cut(help, "\nUsage:\n")
		for _, match := range subcommand.FindAllStringSubmatch(commands, -1) {
			// These two are cobra's own.
			if name := match[1]; name != "help" && name != "completion" {
				queue = append(queue, queue[i]+" "+name)
			}
		}
	}
	if len(queue) < 15 {
		t.Errorf("found only %q", queue)
	}
}
