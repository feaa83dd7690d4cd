package install

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o755))
}

func TestAgentSources(t *testing.T) {
	testenv.Need(t, "go")
	const platform = "linux/arm64"
	dir := t.TempDir()
	f := Finder{executable: dir + "/bin/sow", checkout: dir + "/src", cache: cache(dir + "/cache")}
	write(t, f.executable, []byte("sow"))
	write(t, f.checkout+"/go.mod", []byte("module "+module+"\n"))
	write(t, f.checkout+"/cmd/sow-agent/main.go", []byte("package main\nfunc main() {}\n"))
	wantPath := func(platform, want string) {
		t.Helper()
		p, err := f.find(t.Context(), platform)
		must(t, err)
		if p.path != want {
			t.Errorf("for %s: got %s, want %s", platform, p.path, want)
		}
	}

	built := f.cache.path(f.buildName(platform))
	wantPath(platform, built)
	if platformOf(built) != platform || needsLoader(built) {
		t.Errorf("built for %q; dynamic: %v", platformOf(built), needsLoader(built))
	}
	t.Setenv("PATH", "")
	wantPath(platform, built)

	content, err := os.ReadFile(built)
	must(t, err)
	for _, name := range []string{"sow-agent", "sow-agent-linux-arm64"} {
		write(t, dir+"/bin/"+name, content)
		wantPath(platform, dir+"/bin/"+name)
	}
	if _, err := f.find(t.Context(), "linux/amd64"); !fault.Is(err, "no_agent") {
		t.Errorf("with only another platform's agent: got %v", err)
	}

	f.executable, f.selfIsAgent = dir+"/alone/sow", true
	dynamic, err := os.ReadFile("/bin/sh")
	must(t, err)
	write(t, f.executable, dynamic)
	wantPath(HostPlatform, f.executable)
}

func TestCachedGzipFollowsTheFile(t *testing.T) {
	path, c := filepath.Join(t.TempDir(), "agent"), cache(t.TempDir())
	hashes := map[string]bool{}
	sizes := []int{1, 1 << 20}
	for _, size := range sizes {
		content := bytes.Repeat([]byte("x"), size)
		write(t, path, content)
		for range 2 {
			clear(programs.inUse) // As in a new process.
			p, err := fileProgram(path, c)
			must(t, err)
			hashes[p.hash] = true
			packed, err := p.gzipped()
			must(t, err)
			r, err := gzip.NewReader(bytes.NewReader(packed))
			must(t, err)
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
			}
			if !bytes.Equal(c.read(p.hash+".gz"), packed) {
				t.Error("the gzip was not cached")
			}
			c.write(p.hash+".gz", packed[:len(packed)/2])
		}
	}
	if len(hashes) != len(sizes) {
		t.Errorf("%d contents got %d hashes", len(sizes), len(hashes))
	}
}
