package pullback_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func TestRunAroundAConflict(t *testing.T) {
	local, remote := t.TempDir(), t.TempDir()
	write := func(dir, name, content string) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write(local, "both", "base")
	l, err := seed.Join(seed.LinkOptions{Dir: local, StateDir: t.TempDir()}, remote)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if _, err := seed.Seed(t.Context(), l, seed.Options{}); err != nil {
		t.Fatal(err)
	}
	write(local, "both", "mine")
	write(remote, "both", "theirs")
	write(local, "input", "+new")

	var output strings.Builder
	options := pullback.RunOptions{ExecOptions: seed.ExecOptions{Args: []string{"sh", "-c", "cat both input | tee made; exit 7"}, Stdout: &output}}
	result, err := pullback.Run(t.Context(), l, options)
	if e, ok := errors.AsType[*link.Error](err); !ok || e.Code != link.CodePushIncomplete || result.ExecResult != nil || !result.Push.Pending() {
		t.Fatalf("got %+v and %v", result, err)
	}

	options.AllowConflicts = true
	result, err = pullback.Run(t.Context(), l, options)
	if err != nil || result.Exit != 7 || output.String() != "theirs+new" {
		t.Fatalf("got %+v, %q and %v", result, output.String(), err)
	}
	if problems := result.Pull.Problems; len(problems) != 1 || problems[0].Cause != link.Conflict {
		t.Errorf("the pull left %+v", problems)
	}
	for name, want := range map[string]string{"both": "mine", "made": "theirs+new"} {
		if got, _ := os.ReadFile(filepath.Join(local, name)); string(got) != want {
			t.Errorf("%s holds %q", name, got)
		}
	}
}
