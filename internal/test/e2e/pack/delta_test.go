package pack_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

func before() e2e.Files {
	return e2e.Files{
		"same/file": "same", "edited": "old", "gone": "x", "dir/gone": "x", "dir/stays": "x", "tree/a/b": "x",
		"was-file": "x", "was-dir/f": "x", "link": "-> edited", "mode": "x",
	}
}

// change edits a workspace that holds [before] in every way, and returns what it then holds.
func change(w *e2e.World) e2e.Files {
	w.Local.Remove("gone", "dir/gone", "tree", "was-file", "was-dir")
	w.Local.Write(e2e.Files{"edited": "new", "added/f": "x", "was-file/f": "x", "was-dir": "x", "link": "-> mode", "mode*": "x"})
	return w.Local.Files()
}

const changedEntries = ".wh.gone .wh.tree added/ added/f dir/ dir/.wh.gone edited link mode was-dir was-file/ was-file/f"

func entries(w *e2e.World, archive string) string {
	w.Helper()
	return strings.Join(strings.Fields(w.Shell(w.Local, "tar --zstd -tf "+archive)), " ")
}

func TestADeltaSinceACommit(t *testing.T) {
	testenv.Need(t, "zstd")
	w := e2e.New(t, before())
	w.Local.Write(e2e.Files{".env": "OLD=1", "private/x": "x"})
	w.Shell(w.Local, "git init -q; git add -A; git commit -qm one; git update-index --assume-unchanged edited")
	change(w)
	w.Local.Write(e2e.Files{".env": "NEW=1"})
	w.Local.Remove("private")
	w.Sow(0, "pack", "--since", "HEAD", "--exclude", "/private", "-o", "../delta").Says("4 deletions", ".env")
	if got := entries(w, "../delta"); got != changedEntries {
		t.Errorf("the delta holds %s", got)
	}
	w.Sow(0, "pack", "dir", "--since", "HEAD", "-o", "../part")
	if got := entries(w, "../part"); got != ".wh.gone" {
		t.Errorf("the delta of a directory holds %s", got)
	}
}

func TestADeltaRefusesWhatItCannotSay(t *testing.T) {
	w := e2e.New(t, e2e.Files{"a": "a", "d/.wh.a": "a file"})
	w.Sow(0, "pack", "-o", "../whole")
	w.Sow(4, "pack", "--since", "../whole", "-o", "../delta").Says("d/.wh.a", "--exclude")
	w.Local.Remove("d/.wh.a")
	w.Sow(4, "pack", "--since", "../whole", "-o", "../delta").Says("d/.wh.a")
	w.Sow(0, "pack", "--since", "../whole", "-o", "../delta", "--exclude", ".wh.*")
	w.Sow(2, "pack", "--since", "../delta", "-o", "../next").Says("is a delta")
	w.Sow(2, "pack", "--since", "a", "-o", "../next").Says("not a whole .tar.zst")
	w.Sow(2, "pack", "--since", "nothing", "-o", "../next").Says("neither a pack nor a commit")
}

func TestPodmanAppliesADeltaAsALayer(t *testing.T) {
	testenv.Need(t, "zstd")
	testenv.Need(t, "podman")
	w := e2e.New(t, before())
	w.Sow(0, "pack", "-o", "../whole")
	want := change(w)
	w.Sow(0, "pack", "--since", "../whole", "-o", "../delta")
	if got := entries(w, "../delta"); got != changedEntries {
		t.Errorf("the delta holds %s", got)
	}
	image := e2e.Tree{TB: t, Root: w.Dir + "/image"}
	writeImage(w, image, "../whole", "../delta")

	podman := func(args ...string) string {
		t.Helper()
		cmd := exec.Command("podman", args...)
		cmd.Dir = w.Dir
		return strings.TrimSpace(e2e.Run(t, cmd).Exits(0).Stdout)
	}
	id, name := podman("pull", "--quiet", "oci:image"), "sow-test-"+strings.ToLower(rand.Text())
	defer podman("rmi", "--force", id)
	podman("--runtime", "runc", "--cgroup-manager", "cgroupfs", "create", "--name", name, "--network", "none", id, "/none")
	podman("export", "--output", "applied.tar", name)
	w.Shell(w.Local, "mkdir ../remote; tar -xpf ../applied.tar -C ../remote")
	w.Remote.Is(want)
}

// writeImage writes an OCI image layout whose layers are the given archives, as they are.
func writeImage(w *e2e.World, image e2e.Tree, archives ...string) {
	blob := func(mediaType, content string) string {
		sum := sha256.Sum256([]byte(content))
		image.Write(e2e.Files{fmt.Sprintf("blobs/sha256/%x", sum): content})
		return fmt.Sprintf(`{"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%x","size":%d}`, mediaType, sum, len(content))
	}
	var layers, ids []string
	for _, archive := range archives {
		packed, err := os.ReadFile(w.Local.Path(archive))
		e2e.Must(w, err)
		layers = append(layers, blob("layer.v1.tar+zstd", string(packed)))
		ids = append(ids, fmt.Sprintf(`"sha256:%x"`, sha256.Sum256([]byte(w.Shell(w.Local, "zstd -dc <"+archive)))))
	}
	config := blob("config.v1+json",
		fmt.Sprintf(`{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":[%s]}}`, runtime.GOARCH, strings.Join(ids, ",")))
	manifest := blob("manifest.v1+json", fmt.Sprintf(`{"schemaVersion":2,"config":%s,"layers":[%s]}`, config, strings.Join(layers, ",")))
	image.Write(e2e.Files{"oci-layout": `{"imageLayoutVersion":"1.0.0"}`, "index.json": `{"schemaVersion":2,"manifests":[` + manifest + `]}`})
}
