package remote_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
)

// applied returns start as git leaves it after a patch.
func applied(w *e2e.World, start files, patch string) files {
	w.Helper()
	dir := e2e.Tree{TB: w, Root: w.TempDir()}
	e2e.Tree{TB: w, Root: w.Dir}.Write(files{"patch": patch})
	dir.Write(start)
	w.Shell(dir, "git apply "+w.Dir+"/patch")
	return dir.Files()
}

func become(tree e2e.Tree, from, to files) {
	for name := range from {
		top, _, _ := strings.Cut(strings.TrimSuffix(name, "*"), "/")
		tree.Remove(top)
	}
	tree.Write(to)
}

func TestPatchesApply(t *testing.T) {
	t.Parallel()
	before := files{
		"text": "a\nb\nc\n", "gone": "x\n", "gone-empty": "", "emptied": "x\n", "filled": "", "mode": "m\n", "mode and text*": "1\n", "binary mode": "\x00",
		"link": "-> text", "gone-link": "-> text", "to-link": "x\n", "from-link": "-> text", "to-dir": "x\n", "from-dir/a": "x\n",
		"binary": noise(3000) + "\x00", "gone-binary": "\x00\x01", "to-binary": "text\n", "crlf": "a\r\nb\r\n", "to-lf": "a\r\n", "unended": "a\nb", "ended": "a\nb",
		"latin1": "caf\xe9\n", "syntax": "-- a\n++ b\n", "large": strings.Repeat("a line\n", 200_000),
	}
	after := files{
		"text": "a\nB\nc\n", "new/deep/file*": "x\n", "new-empty": "", "emptied": "", "filled": "x\n", "mode*": "m\n", "mode and text": "2\n", "binary mode*": "\x00",
		"link": "-> crlf", "new-link": "-> text", "to-link": "-> text", "from-link": "x\n", "to-dir/a": "x\n", "from-dir": "x\n",
		"binary": noise(3001) + "\x00", "new-binary": "\x00", "to-binary": "\x00", "crlf": "a\r\nB\r\n", "to-lf": "a\n", "unended": "a\nc", "ended": "a\nb\n",
		"latin1": "th\xe9\n", "syntax": "++ c\n@@ d\n", "large": strings.Repeat("a line\n", 200_000) + "end\n",
	}
	for _, name := range []string{"a b", "tab\there", "new\nline", `quo"te`, `back\slash`, "\xff\x1b", "naïve", "-dash", "end ", "x b/y"} {
		before["old "+name], after["old "+name], after[name], after["empty "+name] = "1\n", "2\n", "new\n", ""
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		var was, now strings.Builder
		for range random.IntN(400) {
			line := fmt.Sprintln(random.IntN(2 + i))
			if random.IntN(2+i) > 0 {
				was.WriteString(line)
			}
			if random.IntN(2+i) > 0 {
				now.WriteString(line)
			}
		}
		before[fmt.Sprint("random", i)], after[fmt.Sprint("random", i)] = was.String(), now.String()
	}
	for _, direction := range []string{"--push", "--pull"} {
		w := e2e.Seeded(t, before)
		edited, other := w.Local, w.Remote
		if direction == "--pull" {
			edited, other = other, edited
		}
		become(edited, before, after)
		patch := w.Sow(0, "diff").Stdout
		equal(t, applied(w, before, patch), after)
		equal(t, w.Sow(0, "diff", direction).Stdout, patch)
		edited.Is(after)
		other.Is(before)
	}
}

func TestDiffOfBothSides(t *testing.T) {
	t.Parallel()
	base := files{"ours": "1\n", "theirs": "1\n", "merged": "a\n\n\n\nb\n", "clash": "1\n", "same": "1\n"}
	w := e2e.Seeded(t, base)
	equal(t, w.Sow(0, "diff").Stdout, "")
	w.Local.Write(files{"ours": "2\n", "merged": "A\n\n\n\nb\n", "clash": "local\n", "same": "2\n", ".env": "hunter2\n"})
	w.Remote.Write(files{"theirs": "2\n", "merged": "a\n\n\n\nB\n", "clash": "remote\n", "same": "2\n", ".envrc": "run me\n", ".env": "other\n"})
	local, remote := w.Local.Files(), w.Remote.Files()

	both := w.Sow(0, "diff").Says("# +remote", "# +run me", "Conflicts", "Held").Stdout
	equal(t, applied(w, base, both), files{"ours": "2\n", "theirs": "2\n", "merged": "A\n\n\n\nB\n", "clash": "1\n", "same": "1\n"})
	lacks(t, both+w.Sow(0, "diff", ".env").Stdout, "hunter2")
	equal(t, applied(w, local, w.Sow(0, "diff", "clash").Stdout)["clash"], "remote\n")
	w.Sow(0, "diff", "--stat").Says("merged    +1      -1      merged", "6 files, 6 insertions, 5 deletions")
	var listed []string
	for _, f := range e2e.Result[pullback.Differences](w.Sow(0, "diff", "--json")).Files {
		listed = append(listed, fmt.Sprintf("%s %s %s %s", f.Direction, f.Action, f.Path, f.Waits))
	}
	equal(t, listed, []string{"push modified merged ", "push modified ours ", "pull merged merged ", "pull modified theirs ", "pull added .envrc held", "pull modified clash conflict"})

	pushed := applied(w, remote, w.Sow(0, "diff", "--push").Stdout)
	w.Sow(3, "push")
	w.Remote.Is(pushed)
	pulled := applied(w, local, w.Sow(0, "diff", "--pull").Stdout)
	w.Sow(3, "pull")
	w.Local.Is(pulled)
}

func TestDiffPaths(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"sub/a": "1\n", "b": "1\n", ".gitignore": "out/\n"})
	w.Local.Write(files{"sub/new": "n\n", "b": "2\n"})
	w.Remote.Write(files{"out/report": "ok\n"})
	equal(t, w.Sow(0, "-C", "sub", "diff", "new").Stdout,
		"# To push\ndiff --git a/sub/new b/sub/new\nnew file mode 100644\n--- /dev/null\n+++ b/sub/new\n@@ -0,0 +1 @@\n+n\n")
	lacks(t, w.Sow(0, "diff").Stdout, "report")
	w.Sow(0, "diff", "out").Says("+ok")
	w.Sow(1, "diff", "typo").Says("neither side has typo")
	w.Sow(2, "diff", "../x")
	w.Sow(2, "diff", "--push", "--pull")

	w.Remote.Write(files{"huge": ""})
	e2e.Must(t, os.Truncate(w.Remote.Path("huge"), pullback.MaxDiffSize+1))
	w.Sow(0, "diff", "huge").Says("Binary files", "left out")
}

func TestDiffOnATerminal(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "old\n"})
	w.Remote.Write(files{"a": "\x1b[8mhidden\rover\n", "\x1b[2J": "\x00"})
	shown := e2e.Output{TB: t, Stdout: onTerminal(w, "sow diff")}.Says("\x1b[31m-old\x1b[0m", "\x1b[32m+"+`\x1b[8mhidden\rover`, `b/\033[2J" differ`)
	lacks(t, shown.Stdout, "\x1b[2J")
	lacks(t, onTerminal(w, "NO_COLOR=1 sow diff 2>/dev/null; NO_COLOR=1 sow diff --stat 2>/dev/null"), "\x1b")
}
