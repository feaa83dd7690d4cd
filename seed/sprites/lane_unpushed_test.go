package sprites

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/gittest"
)

func TestWorkInAClonedLane(t *testing.T) {
	gittest.Home(t)
	const clone = `set -e
		export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
		commit() { git commit -q --allow-empty -m "$1"; }
		tag() { git checkout -q --detach; commit "$1"; git tag "$1"; git checkout -q -; }
		git init -q origin; (cd origin; export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z; commit one; tag release)
		git clone -q origin lane; cd lane
		module() { git -c protocol.file.allow=always submodule -q add "$PWD/../origin" lib; (cd lib; commit mine); }
	`
	for work, want := range map[string]string{
		"":                       "",
		"tag mine":               "commits that were not pushed",
		"module":                 "commits that were not pushed in lib",
		"module; git rm -qf lib": "commits that were not pushed in .git/modules/lib",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", clone+work+"\n"+findUnpushed)
		cmd.Dir = t.TempDir()
		out, err := cmd.CombinedOutput()
		if got := strings.Join(parseUnpushed(string(out)).GitWork, "; "); err != nil || got != want {
			t.Errorf("after %q: got %q and %v, want %q:\n%s", work, got, err, want, out)
		}
	}
}
