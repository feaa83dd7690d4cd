package bootstrap

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/test/testenv"
)

// withXZ adds the form that a release has beside the gzip, and returns its size.
func withXZ(t *testing.T, f install.Finder) int64 {
	packed := f.Embedded[hostPlatform]
	content, err := gzip.NewReader(bytes.NewReader(packed.Gzip))
	must(t, err)
	filter := "--x86"
	if runtime.GOARCH == "arm64" {
		filter = "--arm64"
	}
	xz := exec.Command(testenv.Need(t, "xz"), "--check=crc32", filter, "--lzma2=preset=0")
	xz.Stdin = content
	packed.XZ, err = xz.Output()
	must(t, err)
	f.Embedded[hostPlatform] = packed
	return int64(len(packed.XZ))
}

func TestXZIsSentOnlyWhereItCanBeUnpacked(t *testing.T) {
	agent := echoAgent(t, 1)
	xzSize := withXZ(t, agent)
	gzipSize := int64(len(agent.Embedded[hostPlatform].Gzip))
	for before, want := range map[string]int64{
		"":                       xzSize,
		"xz() { return 127; }\n": gzipSize,
		"xz() { " + testenv.Need(t, "busybox") + ` xz "$@"; }` + "\n": gzipSize,
	} {
		tr, _ := local(t)
		if got := mustTalk(t, wrapped{tr, before, ""}, Options{}, agent).uploaded; got != want {
			t.Errorf("after %q: sent %d bytes, want %d", before, got, want)
		}
	}
}

// BSD's head reads through stdio, whose buffer may be any size up to the padding's.
func TestAHeadThatReadsAhead(t *testing.T) {
	tr, state := local(t)
	const head = `head() { command head -c $(($2 + 8000)) | { command head -c $2; cat >/dev/null; }; }` + "\n"
	checkLifecycle(t, wrapped{tr, head, ""}, state)
}

func TestAnImagesAgentIsUsedIfItIsTheRightOne(t *testing.T) {
	bake := func(f install.Finder, dir string) string {
		agent, err := f.Copy(t.Context(), hostPlatform)
		must(t, err)
		must(t, agent.Save(dir))
		return filepath.Join(dir, agent.Name)
	}
	tr, state := local(t)
	bin := filepath.Join(t.TempDir(), "my bin")
	tr = wrapped{tr, "PATH=.::" + quote.Shell(bin) + ":$PATH;", ""}
	bake(echoAgent(t, 1), bin)
	bake(echoAgent(t, 2), state)
	for version, wantUpload := range map[int]bool{1: false, 2: false, 3: true} {
		if v := mustTalk(t, tr, Options{}, echoAgent(t, version)); (v.uploaded > 0) != wantUpload || v.state != state {
			t.Errorf("version %d: got %+v", version, v)
		}
	}

	must(t, os.WriteFile(bake(echoAgent(t, 4), bin), []byte("#!/bin/sh\nexit 2\n"), 0o755))
	if _, err := talk(t.Context(), tr, Options{}, echoAgent(t, 4)); !fault.Is(err, "connection_lost") {
		t.Errorf("with a damaged agent in the image: got %v", err)
	}
	if v := mustTalk(t, tr, Options{}, echoAgent(t, 4)); v.uploaded == 0 {
		t.Error("the damaged agent was not replaced")
	}
}

func TestAVisitCountsOnlyThroughTheSameRSH(t *testing.T) {
	for _, v := range []visit{{"linux/arm64", false}, {"linux/arm64", true}} {
		for _, then := range []string{"", "ssh", "cli exec"} {
			for _, now := range []string{"", "ssh", "cli exec"} {
				want := v
				if then != now {
					want = visit{}
				}
				if got := parseVisit(v.format(then), now); got != want {
					t.Errorf("%+v through %q, read for %q: got %+v", v, then, now, got)
				}
			}
		}
	}
}
