package fsmonitor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/testenv"
)

var must = check.Must

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("still waiting until", what)
		}
	}
}

func TestAnswers(t *testing.T) {
	for answer, want := range map[string][]string{
		"0006t\x000000":                   {"t"},
		"0006t\x000006/\x000000":          {"t", Everything},
		"0007t\x00a000a\nb\x00d/\x000000": {"t", "a\nb", "d/"},
		"0000":                            nil,
		"0005t0000":                       nil,
		"0006t\x00":                       nil,
		"0009t\x00":                       nil,
		"0002":                            nil,
		"oops":                            nil,
	} {
		token, paths, err := readAnswer(strings.NewReader(answer))
		if (err != nil) != (want == nil) || err == nil && !slices.Equal(append([]string{token}, paths...), want) {
			t.Errorf("%q gives %q, %q, %v; want %q", answer, token, paths, err, want)
		}
	}
}

func TestReportsChangesAndLeavesNothing(t *testing.T) {
	testenv.GitWithMonitor(t)
	root, temp := t.TempDir(), testenv.PublicDir(t)
	t.Setenv("TMPDIR", temp)
	d, err := Start(t.Context(), root)
	must(t, err)
	defer d.Close()
	must(t, os.Mkdir(filepath.Join(root, "dir"), 0o755))
	must(t, os.WriteFile(filepath.Join(root, "a b\n"), nil, 0o644))
	var seen []string
	until(t, "both are reported", func() bool {
		paths, err := d.Changes(t.Context())
		must(t, err)
		for _, path := range paths {
			seen = append(seen, strings.TrimSuffix(path, "/"))
		}
		return slices.Contains(seen, "dir") && slices.Contains(seen, "a b\n")
	})
	d.Close()
	for dir, want := range map[string]int{root: 2, temp: 0} {
		if entries, _ := os.ReadDir(dir); len(entries) != want {
			t.Errorf("%s holds %v", dir, entries)
		}
	}
}

func TestAGitWithoutAMonitorIsAnError(t *testing.T) {
	testenv.Program(t, "git", `case "$*" in *fsmonitor--daemon*) exit 128; esac`)
	root, temp := t.TempDir(), testenv.PublicDir(t)
	t.Setenv("TMPDIR", temp)
	if _, err := Start(t.Context(), root); err == nil {
		t.Fatal("it started")
	}
	if entries, _ := os.ReadDir(temp); len(entries) > 0 {
		t.Errorf("%v is left", entries)
	}
}

func TestEndsWhenItsOwnerIsKilled(t *testing.T) {
	const rootVariable = "SOW_TEST_MONITOR_ROOT"
	if root := os.Getenv(rootVariable); root != "" {
		d, err := Start(t.Context(), root)
		must(t, err)
		defer d.Close()
		fmt.Println(d.socket)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	testenv.GitWithMonitor(t)
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), rootVariable+"="+t.TempDir())
	owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, inErr := owner.StdinPipe()
	out, outErr := owner.StdoutPipe()
	must(t, errors.Join(inErr, outErr, owner.Start()))
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	socket := strings.TrimSpace(line)
	_, err = os.Stat(socket)
	must(t, errors.Join(err, syscall.Kill(-owner.Process.Pid, syscall.SIGKILL)))
	_ = owner.Wait()
	// The supervisor removes the repository only once the daemon has exited.
	until(t, "the daemon is gone", func() bool {
		_, err := os.Stat(filepath.Dir(socket))
		return errors.Is(err, os.ErrNotExist)
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add("0007t\x00a000a\nb\x00d/\x000000")
	f.Fuzz(func(t *testing.T, answer string) {
		token, paths, err := readAnswer(strings.NewReader(answer))
		if err == nil && (token == "" || len(token)+len(strings.Join(paths, "")) > len(answer)) {
			t.Errorf("it gives %q and %q", token, paths)
		}
	})
}
