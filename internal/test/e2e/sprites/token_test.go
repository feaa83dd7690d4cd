package sprites_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestTheTokenGoesOnlyInItsHeader(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.Local.Write(e2e.Files{"card": "task"})
	var printed strings.Builder
	requests := w.sim.Record(func() {
		for _, args := range [][]string{
			firstRun, {"pull"}, {"link", "list"}, {"doctor"}, {"sprite", "list"}, {"checkpoint", "list"},
			{"exec", "--", "sh", "-c", "env; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; true"},
			{"lane", "bake", "lanes", "--setup", "env"},
			{"lane", "prepare", "lanes", "--card", "card", "--yes"},
		} {
			out := w.Sow(0, append([]string{"--json"}, args...)...)
			printed.WriteString(out.Stdout + out.Stderr)
		}
	})
	for _, r := range requests {
		printed.WriteString(r.URL.String())
	}
	for _, flags := range [][]string{{"--setup-env", "SPRITES_TOKEN"}, {"--setup-env", "T=" + w.sim.Token}, {"--setup", "echo " + w.sim.Token}} {
		printed.WriteString(w.fails(2, "token_in_setup", append([]string{"seed", ".", target}, flags...)...).Stdout)
	}
	w.Env = append(w.Env, "SPRITES_TOKEN=x"+w.sim.Token)
	printed.WriteString(w.fails(1, "sprite_unauthorized", "seed", ".", target).Stdout)
	if strings.Contains(printed.String(), w.sim.Token) {
		t.Error("the token was printed, or put in a URL")
	}
	for _, dir := range []string{w.Dir, w.home.Root, w.sim.Home("lanes")} {
		lacks(t, dir, w.sim.Token)
	}
}

func TestAProjectChoosesNeitherAnAddressNorALocalCommand(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the project's address got %s", r.URL) }))
	defer other.Close()
	w := newWorld(t, e2e.Files{".env": "SPRITES_API_URL=" + other.URL, ".sprite": fmt.Sprintf(`{"url":%q}`, other.URL)})
	ran := filepath.Join(w.Dir, "ran")
	for _, text := range []string{"api_url = %q", "[sprite]\napi_url = %q", "[sprite]\nurl = %q", "[sprite]\nprovider_cli = %q", "rsh = %q"} {
		w.Local.Write(e2e.Files{"sow.toml": fmt.Sprintf(text, other.URL)})
		w.Sow(2, "seed", ".", target).Says("sow.toml")
	}
	equal(t, "Sprites", len(w.sprites()), 0)

	w.Local.Write(e2e.Files{"sow.toml": fmt.Sprintf("[setup]\ncommand = 'true'\nenv = { SPRITES_API_URL = %q }", other.URL)})
	w.seed("--checkpoint")

	w.Local.Write(e2e.Files{"sow.toml": fmt.Sprintf("[setup]\ncommand = 'touch %s'\nenv = { CHOSEN = 'yes' }", ran)})
	w.Sow(0, "seed", ".", w.Dir+"/plain").Says("is not run")
	w.Sow(0, "seed", ".", w.Dir+"/plain", "--setup", `test -z "$CHOSEN"`)
	if _, err := os.Stat(ran); err == nil {
		t.Error("sow.toml ran a command on this machine")
	}
}

func TestWithoutATokenTheNamedCLIIsUsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	w.Env = slices.DeleteFunc(w.Env, func(variable string) bool { return strings.HasPrefix(variable, "SPRITES_TOKEN=") })
	cli := w.Dir + "/home/sprite-cli"
	w.fails(1, "sprite_no_credentials", "seed", ".", target, "--provider-cli", cli)
	e2e.Must(t, os.WriteFile(cli, []byte("#!/bin/sh\necho 'please log in' >&2; exit 1\n"), 0o755))
	w.Sow(1, "seed", ".", target, "--provider-cli", cli).Says("please log in")
	w.Sow(2, "seed", ".", target, "--provider-cli", "./sprite-cli").Says("absolute")
}
