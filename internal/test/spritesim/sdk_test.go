package spritesim_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
)

const sdkVersion = "0.1.0"

// installSDK returns the entry file of @fly/sprites, which it fetches once into the user's cache.
func installSDK(t *testing.T) string {
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "sow-test", "fly-sprites-"+sdkVersion)
	entry := filepath.Join(dir, "node_modules/@fly/sprites/dist/index.js")
	if _, err := os.Stat(entry); err == nil {
		return entry
	}
	must(t, os.MkdirAll(dir, 0o755))
	install := exec.CommandContext(t.Context(), testenv.Need(t, "npm"),
		"install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0", "@fly/sprites@"+sdkVersion)
	if out, err := install.CombinedOutput(); err != nil {
		testenv.Unavailable(t, "npm cannot install @fly/sprites: %v: %s", err, out)
	}
	return entry
}

func TestFlysOwnClient(t *testing.T) {
	t.Parallel()
	node, sim := testenv.Need(t, "node"), simtest.Start(t, 0)
	args := []string{"testdata/sdk.mjs", installSDK(t)}
	if exec.Command(node, "-e", "WebSocket").Run() != nil {
		args = append([]string{"--experimental-websocket"}, args...)
	}
	cmd := exec.CommandContext(t.Context(), node, args...)
	cmd.Env = []string{"SPRITES_API_URL=" + sim.URL, "SPRITES_TOKEN=" + sim.Token}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "done\n") {
		t.Fatalf("%v:\n%s", err, out)
	}
}
