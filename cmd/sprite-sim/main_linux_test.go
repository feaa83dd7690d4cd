package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport/sprite"
)

var must = check.Must

func TestServesAsAnOrdinaryUser(t *testing.T) {
	simtest.Start(t, 0) // Skips where no simulator can run.
	dir := testenv.PublicDir(t)
	program, temp := filepath.Join(dir, "sprite-sim"), filepath.Join(dir, "tmp")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	must(t, os.Mkdir(temp, 0o700))
	cmd := exec.CommandContext(t.Context(), program, "-fault", "late-attach,slow-close")
	cmd.Dir, cmd.Stderr, cmd.Env = dir, os.Stderr, []string{"TMPDIR=" + temp, "PATH=/usr/bin:/bin"}
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, os.Chown(temp, nobody, nobody))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	env, lines := map[string]string{}, bufio.NewScanner(stdout)
	for _, key := range []string{"SPRITES_API_URL", "SPRITES_TOKEN"} {
		lines.Scan()
		var ok bool
		if env[key], ok = strings.CutPrefix(lines.Text(), key+"="); !ok || env[key] == "" {
			t.Fatalf("got the line %q, want %s", lines.Text(), key)
		}
	}

	client, err := sprite.New(sprite.Options{Getenv: func(key string) string { return env[key] }})
	must(t, err)
	_, err = client.Create(t.Context(), sprite.Spec{Name: "box"})
	must(t, err)
	out, err := client.Run(t.Context(), "box", "mkdir -p sealed/in && chmod 500 sealed && pwd && grep CapEff /proc/self/status", nil)
	if err != nil || string(out) != "/home/sprite\nCapEff:\t0000000000000000\n" {
		t.Errorf("got %q and %v", out, err)
	}
	checkpoint, err := client.CreateCheckpoint(t.Context(), "box", "")
	must(t, err)
	must(t, client.Restore(t.Context(), "box", checkpoint.ID))

	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left %v behind (%v)", left, err)
	}
}
