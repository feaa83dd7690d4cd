package gitpatch

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/manifest"
)

func text(content string) Version {
	return Version{Entry: manifest.Entry{Kind: manifest.File, Size: int64(len(content))}, Content: []byte(content)}
}

func numbered(count int, line func(int) string) string {
	var out strings.Builder
	for i := range count {
		out.WriteString(line(i))
	}
	return out.String()
}

func TestOnlyChangedLinesAreShown(t *testing.T) {
	code := func(i int) string { return fmt.Sprintf("func f%d() {\n\treturn nil\n}\n\n", i) }
	program, zeros := numbered(2000, code), strings.Repeat("0\n", 5000)
	for name, c := range map[string]struct {
		before, after         string
		insertions, deletions int
	}{
		"an edit in every function": {program, strings.ReplaceAll(program, "nil", "err"), 2000, 2000},
		"a long block moves":        {program, numbered(2000, func(i int) string { return code((i + 50) % 2000) }), 200, 200},
		"no line is unique":         {zeros + "1\n" + zeros + "1\n" + zeros, zeros + "2\n" + zeros + "2\n" + zeros, 2, 2},
		"all is new":                {"", program, 8000, 0},
	} {
		if p := Make("file", text(c.before), text(c.after), false); p.Insertions != c.insertions || p.Deletions != c.deletions {
			t.Errorf("%s: +%d -%d", name, p.Insertions, p.Deletions)
		}
	}
}

func TestTheTextOfHunks(t *testing.T) {
	const want = "diff --git a/f b/f\n--- a/f\n+++ b/f\n" +
		"@@ -1,4 +1,3 @@\n-a\n b\n c\n d\n" +
		"@@ -6,4 +5,4 @@\n f\n g\n h\n-i\n+i\n\\ No newline at end of file\n"
	if p := Make("f", text("a\nb\nc\nd\ne\nf\ng\nh\ni\n"), text("b\nc\nd\ne\nf\ng\nh\ni"), false); p.Text != want {
		t.Errorf("got\n%s", p.Text)
	}
}

func TestGitAppliesRandomEdits(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	var patch strings.Builder
	want := map[string]string{}
	for i := range 300 {
		kinds := 1 << random.IntN(12)
		some := func(most int) []string {
			return splitLines(numbered(random.IntN(most), func(int) string { return fmt.Sprintln(random.IntN(kinds)) }))
		}
		lines := some(1 << random.IntN(11))
		ending := func() string { return strings.Join(lines, "") + strings.Repeat("end", random.IntN(2)) }
		before := ending()
		for range random.IntN(1 << random.IntN(8)) {
			at := random.IntN(len(lines) + 1)
			lines = slices.Replace(lines, at, min(at+random.IntN(4), len(lines)), some(4)...)
		}
		name := fmt.Sprint("file ", i)
		if want[name] = ending(); want[name] != before {
			patch.WriteString(Make(name, text(before), text(want[name]), false).Text)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	git := exec.CommandContext(t.Context(), testenv.Need(t, "git"), "apply", "--verbose")
	git.Dir, git.Stdin = dir, strings.NewReader(patch.String())
	if out, err := git.CombinedOutput(); err != nil || strings.Contains(string(out), "offset") {
		t.Fatalf("%v: %s", err, out)
	}
	for name, content := range want {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != content {
			t.Errorf("%s differs, %v", name, err)
		}
	}
}
