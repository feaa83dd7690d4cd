package guards_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
)

// library has a text file, a large one that the store never holds, and one that is ignored only where it is.
const library = `mkdir -p lib/sub; seq 500 >lib/text; head -c 2000001 /dev/urandom >lib/sub/large; echo old >lib/edited
echo /lib/local.conf >.gitignore; echo mine >lib/local.conf; chmod 600 lib/text; touch -d '1 hour ago' lib/text
`

func TestAPullRenamesMovedFiles(t *testing.T) {
	w := seeded(t, library)
	before, inodes := w.Local.Files(), w.here("stat -c '%i %a' lib/text lib/sub/large")
	w.there("mv lib pkg; echo new >pkg/edited")
	w.Sow(0, "pull")
	if now := w.here("stat -c '%i %a' pkg/text pkg/sub/large"); now != inodes {
		t.Errorf("the inodes and modes were\n%sand are\n%s", inodes, now)
	}
	if got := w.here("ls lib; cat pkg/edited; find pkg -type f -mmin +30"); got != "local.conf\nnew\n" {
		t.Errorf("left behind, edited and stale: %q", got)
	}
	saved := e2e.Result[struct{ Operations []pullback.Operation }](w.Sow(0, "log", "--json")).Operations[0].Saved
	if len(saved) != 1 || saved[0].Path != "lib/edited" {
		t.Errorf("the log lists %v as saved", saved)
	}

	w.Sow(0, "restore", "lib")
	w.here("cmp lib/text pkg/text && cmp lib/sub/large pkg/sub/large")
	w.Sow(0, "undo")
	w.Sow(0, "undo")
	w.Local.Is(before)
	if mode := w.here("stat -c %a lib/text"); mode != "600\n" {
		t.Errorf("undo gave the mode %s", mode)
	}
}

func TestUndoOfARenameWhoseFilesWereEditedSince(t *testing.T) {
	w := seeded(t, library)
	text := w.Local.Files()["lib/text"]
	w.there("mv lib pkg")
	w.Sow(0, "pull")
	w.here("echo more >>pkg/text; echo other >pkg/sub/large")
	w.Sow(0, "push")
	w.Sow(3, "undo").Says("it was renamed to pkg/sub/large, which has changed since")
	files := w.Local.Files()
	if files["lib/text"] != text || files["pkg/text"] != text+"more\n" || files["pkg/sub/large"] != "other\n" {
		t.Errorf("the files are %s", w.here("find lib pkg -type f -printf '%p %s\n'"))
	}
	// The remote kept what the push replaced.
	w.Sow(0, "restore", "--from", "3", "pkg/sub/large")
	if info, err := os.Stat(w.Local.Path("pkg/sub/large")); err != nil || info.Size() != 2000001 {
		t.Errorf("restored %v: %v", info, err)
	}
}

func TestADirectoryMovesOutOfTheReceiversVolume(t *testing.T) {
	onEitherSide(t, func(w world, _ volume, _, other e2e.Tree, carry string) {
		w.Shell(other, "mv uploads/d moved")
		w.Sow(0, strings.NewReplacer("push", "pull", "pull", "push").Replace(carry))
		w.Local.Is(e2e.Files{"a": "1", "uploads/one": "1", "moved/two": "2"})
		w.inStep()
	})
}
