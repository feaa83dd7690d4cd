package scenarios_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestOnlyWhatIsNewCrossesTheLink(t *testing.T) {
	t.Parallel()
	const metadata = 2 << 10
	text, large := hex.EncodeToString([]byte(noise(1, 40<<10))), noise(2, 6<<20)
	tree := files{"dir/text": text, "dir/large": large, "x": "1"}
	for i := range 200 {
		tree[fmt.Sprint("dir/sub/", i)] = noise(uint8(i), 500)
	}
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			w := e2e.Seeded(t, tree)
			from, to := sides(w, command)
			shell := func(script string) func() { return func() { w.Shell(from, script) } }
			write := func(changed files) func() { return func() { from.Write(changed) } }
			for _, step := range []struct {
				name  string
				edit  func()
				limit int64
			}{
				{"touch", shell("find dir -exec touch {} +"), metadata},
				{"chmod", shell("chmod +x dir/large; chmod +x dir/text"), metadata},
				{"move a directory", shell("mv dir moved"), metadata},
				{"rename files", shell("mv moved/text text; mv moved/large large; chmod -x text large"), metadata},
				{"copy", shell("cp text text2; cp large large2"), metadata},
				{"small edit", write(files{"text": text[:999] + "edit" + text[999:]}), metadata},
				{"revert", write(files{"text": text}), metadata},
				{"save by rename", shell("(cat text; echo more) > .text.tmp; mv .text.tmp text"), metadata},
				{"insert into a large file", write(files{"large": large[:3<<20] + "edit" + large[3<<20:]}), 100 << 10},
				{"append to a large file", shell("echo more >> large"), 100 << 10},
				{"rename and edit a large file", shell("mv large2 large3; echo other >> large3"), 100 << 10},
				{"twins", write(files{"twin1": noise(201, 50<<10), "twin2": noise(201, 50<<10)}), 50<<10 + metadata},
				{"file becomes directory", shell("mv x y; mkdir x; mv y x/x"), metadata},
				{"directory becomes file", shell("mv x/x y; rmdir x; mv y x"), metadata},
			} {
				step.edit()
				if r := result(w, 0, command); r.Sent+r.Received > step.limit {
					t.Errorf("%s: %d bytes sent and %d received, want at most %d in all", step.name, r.Sent, r.Received, step.limit)
				}
				to.Is(from.Files())
			}
		})
	}
}

func TestFilesThatChangeDuringAPushAreNeverTorn(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"still": "1"})
	log, err := os.Create(w.Local.Path("grows"))
	e2e.Must(t, err)
	stop := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
			}
			// A version is one letter throughout, and the letter gives its length.
			version := []byte(strings.Repeat(string(rune('a'+i%7)), (1+i%7)*200<<10))
			_ = os.WriteFile(w.Dir+"/next", version, 0o644)
			_ = os.Rename(w.Dir+"/next", w.Local.Path([]string{"resized", "vanishes"}[i%2]))
			if _, _ = fmt.Fprintln(log, i); i%3 == 0 {
				_ = os.Remove(w.Local.Path("vanishes"))
			}
		}
	})
	finish := sync.OnceFunc(func() {
		close(stop)
		writer.Wait()
		e2e.Must(t, log.Close())
	})
	defer finish()
	for range 5 {
		if out := e2e.Run(t, w.Command("push")); out.Exit != 0 && (out.Exit != 3 || strings.Contains(out.Stdout, "grows\n  next")) {
			t.Fatalf("exit %d\n%s%s", out.Exit, out.Stdout, out.Stderr)
		}
		grown, err := os.ReadFile(log.Name())
		e2e.Must(t, err)
		arrived := w.Remote.Files()
		if got, ok := arrived["grows"]; !ok || !strings.HasPrefix(string(grown), got) {
			t.Fatal("the growing file did not arrive as a prefix")
		}
		for _, name := range []string{"resized", "vanishes"} {
			if got, ok := arrived[name]; ok && (got == "" || got != strings.Repeat(got[:1], int(1+got[0]-'a')*200<<10)) {
				t.Fatalf("%s is torn, at %d bytes", name, len(got))
			}
		}
	}
	finish()
	w.Sow(0, "push")
	w.Remote.Is(w.Local.Files())
}
