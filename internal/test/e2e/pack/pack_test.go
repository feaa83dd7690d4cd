// Package pack_test covers sow pack, and the other ways in which content is compressed only once.
package pack_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/seed"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

// prose returns text that each zstd level shrinks by a different amount.
func prose(seed uint64, size int) string {
	random := rand.New(rand.NewPCG(seed, 1))
	var text strings.Builder
	for text.Len() < size {
		phrase := rand.New(rand.NewPCG(random.Uint64N(3000), 2))
		for range 4 {
			fmt.Fprintf(&text, "w%x ", phrase.Uint32N(500))
		}
	}
	return text.String()
}

func project() e2e.Files {
	files := e2e.Files{
		"run*": "#!/bin/sh\n", "empty": "", "hollow/": "", "link": "-> run", "odd \n\xff/" + strings.Repeat("long", 50): "x",
		"large": prose(1, 1500_000), "twin": prose(1, 1500_000),
	}
	for i := range 40 {
		files[fmt.Sprintf("src/%d/f", i)] = prose(uint64(i%35+2), 30_000)
	}
	return files
}

func TestStockTarExtractsAPack(t *testing.T) {
	testenv.Need(t, "zstd")
	w := e2e.New(t, project())
	w.Local.Write(e2e.Files{".env": "TOKEN=1", ".gitignore": "out\n", "out/x": "built"})
	w.Shell(w.Local, "chmod 640 empty; touch -d @1000000000 empty")
	for range 2 {
		w.Sow(0, "pack", "-o", "seed.tar.zst").Says("Secrets withheld: .env")
	}
	w.Shell(w.Local, "mkdir ../remote; tar --zstd -xpf seed.tar.zst -C ../remote")
	want := project()
	want[".gitignore"] = "out\n"
	w.Remote.Is(want)
	if got := w.Shell(w.Remote, "stat -c '%a %Y' empty"); got != "640 1000000000\n" {
		t.Errorf("mode and time: %s", got)
	}
	w.Shell(w.Local, "sow pack -o - --exclude seed.tar.zst 2>/dev/null | cmp - seed.tar.zst")
}

func TestAFailedPackLeavesTheOldOne(t *testing.T) {
	w := e2e.New(t, e2e.Files{"old.tar.zst": "old"})
	w.Sow(2, "pack", "-o", "old.tar.zst", "--level", "9").Says("fast, default, better or best")
	w.Sow(1, "pack", "-o", "nowhere/x").Says("cannot write")
	w.Sow(0, "pack", "-o", "old.tar.zst", "--dry-run").Says("Would pack")
	w.Local.Is(e2e.Files{"old.tar.zst": "old"})
}

func TestAPackHoldsNoSecretOfALink(t *testing.T) {
	testenv.Need(t, "zstd")
	w := e2e.Seeded(t, e2e.Files{"a": "a", "token.txt": "hush"}, "--secret", "token.txt")
	for _, links := range []int{1, 2} {
		if got := w.Shell(w.Local, "sow pack -q -o - | tar --zstd -t"); got != "a\n" {
			t.Errorf("with %d links, the pack holds %q", links, got)
		}
		w.Sow(0, "seed", ".", "../second")
	}
}

func sent(w *e2e.World, target string, flags ...string) int64 {
	w.Helper()
	return e2e.Result[seed.Result](w.Sow(0, append([]string{"seed", ".", target, "--json"}, flags...)...)).Sent
}

func TestASeedSendsThePackedBlocks(t *testing.T) {
	w := e2e.New(t, project())
	plain := sent(w, "../plain")
	w.Sow(0, "pack", "-o", "/dev/null", "--level", "best")
	info, err := os.Stat("/dev/null")
	if e2e.Must(t, err); info.Mode().IsRegular() {
		t.Fatal("/dev/null was replaced")
	}
	packed := sent(w, w.Remote.Root)
	if packed > plain*3/4 {
		t.Errorf("sent %d bytes after a pack, and %d without", packed, plain)
	}
	w.Remote.Is(project())

	t.Run("but none that holds what the link leaves out", func(t *testing.T) {
		const excluded = "src/7"
		// A block that went out as it is would bring the file along, and cost no more.
		if partial := sent(w, "../partial", "--exclude", "/"+excluded); partial <= packed {
			t.Errorf("sent %d bytes without %s, and %d with it", partial, excluded, packed)
		}
	})

	t.Run("and mends a damaged one", func(*testing.T) {
		w.Shell(w.Local, "for f in "+w.State+"/workspaces/*/store/*.pack; do head -c $(stat -c %s $f) /dev/zero | tr '\\0' x >x; mv x $f; done")
		sent(w, "../mended")
		e2e.Tree{TB: t, Root: w.Dir + "/mended"}.Is(project())
	})
}

type outcomes struct {
	Targets []struct {
		Link   string
		Exit   int
		Result seed.Result
	}
}

func TestFanOutGivesEachTargetItsOwnResult(t *testing.T) {
	w := e2e.New(t, project())
	tree := func(name string) e2e.Tree { return e2e.Tree{TB: t, Root: w.Dir + "/" + name} }
	exits := func(o e2e.Output) string {
		byLink := map[string]int{}
		for _, target := range e2e.Result[outcomes](o).Targets {
			byLink[target.Link] = target.Exit
		}
		return fmt.Sprint(byLink)
	}
	tree("taken").Write(e2e.Files{"theirs": "x"})
	if got := exits(w.Sow(4, "seed", ".", "../a", "../taken", "../b", "../c", "--json")); got != "map[a:0 b:0 c:0 taken:4]" {
		t.Fatal(got)
	}
	tree("taken").Is(e2e.Files{"theirs": "x"})
	want := project()
	edits := e2e.Files{"src/1/f": want["src/1/f"] + "more", "large": "start " + want["large"], "new": prose(99, 5000)}
	w.Local.Write(edits)
	tree("b").Write(e2e.Files{"src/1/f": "edited there"})
	if got := exits(w.Sow(3, "push", "--all-targets", "--json")); got != "map[a:0 b:3 c:0]" {
		t.Fatal(got)
	}
	for name, content := range edits {
		want[name] = content
	}
	tree("a").Is(want)
	tree("c").Is(want)
	want["src/1/f"] = "edited there"
	tree("b").Is(want)
}

func TestAStuckTargetHoldsUpNoOther(t *testing.T) {
	w := e2e.New(t, project())
	// The stuck one goes on only once the other has its last file.
	rsh := `sh -c 'test $1 = quick || until test -e ` + w.Dir + `/quick/twin; do sleep 0.05; done; shift; exec sh -c "$*"' rsh`
	w.Sow(0, "seed", ".", "stuck:"+w.Dir+"/stuck", "quick:"+w.Dir+"/quick", "--rsh", rsh)
	e2e.Tree{TB: t, Root: w.Dir + "/stuck"}.Is(project())
}
