package scenarios_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// model makes random edits, each of which writes a mark that no other has.
type model struct {
	*e2e.World
	rand  *rand.Rand
	link  *seed.Link
	marks int
	// live marks must be in a tree. Those that a resolve passed over may be in undo data instead.
	live, passedOver map[string]bool
}

// eachSeed runs a model for the first few seeds, or for as many as SOW_MODEL_RUNS says.
func eachSeed(t *testing.T, runs int, run func(*model)) {
	if n, err := strconv.Atoi(os.Getenv("SOW_MODEL_RUNS")); err == nil {
		runs = n
	}
	for i := range runs {
		t.Run(fmt.Sprint("seed", i), func(t *testing.T) {
			t.Parallel()
			m := &model{World: e2e.New(t, files{".gitignore": "*.o\n"}), rand: rand.New(rand.NewPCG(uint64(i), 0)), live: map[string]bool{}, passedOver: map[string]bool{}}
			for range 8 {
				m.edit(m.Local)
			}
			var err error
			m.link, err = seed.Join(seed.LinkOptions{Dir: m.Local.Root, StateDir: m.State, Transport: m.Transport()}, m.Remote.Root)
			e2e.Must(t, err)
			defer func() { m.link.Close() }()
			m.did("seed")(seed.Seed(t.Context(), m.link, seed.Options{}))
			m.Remote.Is(m.Local.Files())
			run(m)
		})
	}
}

func pick[T any](m *model, from ...T) T { return from[m.rand.IntN(len(from))] }

// anyPath has few names to choose from, so that edits meet. "a.b" sorts between "a" and "a/a" as bytes.
func (m *model) anyPath() string {
	names := make([]string, pick(m, 1, 1, 2, 2, 3))
	for i := range names {
		names[i] = pick(m, "a", "a.b", "c")
	}
	return path.Join(names...)
}

func (m *model) mark() string {
	m.marks++
	mark := fmt.Sprintf("<mark %d>", m.marks)
	m.live[mark] = true
	return mark
}

var markPattern = regexp.MustCompile(`<mark \d+>`)

// marksOf counts the copies of each mark.
func marksOf(tree files) map[string]int {
	marks := map[string]int{}
	for _, content := range tree {
		for _, mark := range markPattern.FindAllString(content, -1) {
			marks[mark]++
		}
	}
	return marks
}

// gap keeps the lines that edits change far enough apart to merge.
const gap = "\nthe text between\ntwo marks has lines\nthat no edit touches\n"

// makeRoom removes name, and any file that stands where a directory above it must.
func makeRoom(tree e2e.Tree, name string) {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(tree.Path(dir)); err == nil && (dir == name || !info.IsDir()) {
			tree.Remove(dir)
		}
	}
	e2e.Must(tree, os.MkdirAll(tree.Path(path.Dir(name)), 0o755))
}

// edit changes a tree as its user might. A mark that the user removes is no longer live.
func (m *model) edit(tree e2e.Tree) {
	before := tree.Files()
	var plain, all []string
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if name == ".gitignore" || strings.HasSuffix(name, ".o") {
			continue
		}
		if !strings.HasSuffix(name, "/") && !strings.HasPrefix(before[name], "-> ") {
			plain = append(plain, name)
		}
		for dir := strings.TrimRight(name, "*/"); dir != "."; dir = path.Dir(dir) {
			all = append(all, dir)
		}
	}
	kind, to, from := pick(m, "edit", "edit", "edit", "edit", "write", "write", "large", "mkdir", "symlink", "remove", "rename", "rename", "copy", "chmod"), m.anyPath(), ""
	if len(plain) == 0 {
		kind = "write"
	} else if from = pick(m, plain...); kind == "remove" || kind == "rename" {
		from = pick(m, all...)
	}
	m.Logf("%s: %s from %q to %q, marks from %d", path.Base(tree.Root), kind, from, to, m.marks+1)
	switch kind {
	case "edit":
		parts := strings.Split(before[from], gap)
		parts[2*m.rand.IntN(2)] = m.mark()
		tree.Write(files{from: strings.Join(parts, gap)})
	case "chmod":
		name, executable := strings.CutSuffix(from, "*")
		e2e.Must(m, os.Chmod(tree.Path(name), map[bool]os.FileMode{true: 0o644, false: 0o755}[executable]))
	case "remove":
		tree.Remove(from)
	case "rename":
		aside := m.Dir + "/aside"
		e2e.Must(m, os.Rename(tree.Path(from), aside))
		makeRoom(tree, to)
		e2e.Must(m, os.Rename(aside, tree.Path(to)))
	default:
		makeRoom(tree, to)
		tree.Write(m.fresh(kind, to, before[from]))
	}
	after := marksOf(tree.Files())
	for mark, copies := range marksOf(before) {
		if after[mark] < copies {
			delete(m.live, mark)
		}
	}
}

func (m *model) fresh(kind, name, copied string) files {
	switch kind {
	case "mkdir":
		return files{name + "/": ""}
	case "symlink":
		return files{name: "-> " + pick(m, "nowhere", "elsewhere")}
	case "copy":
		return files{name: copied}
	case "large":
		return files{name: m.mark() + gap + noise(1, 1<<20+m.rand.IntN(1<<17)) + gap + m.mark()}
	}
	return files{name: m.mark() + gap + "middle" + gap + m.mark()}
}

// did checks the outcome of an operation, and now and then opens the link afresh, as a new command would.
func (m *model) did(what string) func(*link.Result, error) *link.Result {
	return func(r *link.Result, err error) *link.Result {
		m.Helper()
		if err != nil {
			m.Fatalf("%s: %v", what, err)
		}
		m.Logf("%s: %v, problems %v", what, r.Changes, r.Problems)
		if m.rand.IntN(2) == 0 {
			m.link.Close()
			m.link, err = seed.Open(seed.LinkOptions{Dir: m.Local.Root, StateDir: m.State, Transport: m.Transport()})
			e2e.Must(m, err)
		}
		return r
	}
}

// foreseen runs an operation after its dry run, which must name the same changes to files.
// It cannot know that an ignored file on the remote will keep a directory in place.
func (m *model) foreseen(what string, run func(dry bool) (*link.Result, error)) *link.Result {
	m.Helper()
	preview, _ := run(true)
	r, err := run(false)
	if fault.Is(err, "no_match") {
		return r
	}
	if m.did(what)(r, err); preview.Counts != r.Counts && len(m.products()) == 0 {
		m.Fatalf("the dry run named %v, and the problems %v", preview.Changes, preview.Problems)
	}
	return r
}

func (m *model) push() *link.Result {
	return m.foreseen("push", func(dry bool) (*link.Result, error) {
		return seed.Push(m.Context(), m.link, seed.Options{Yes: true, DryRun: dry})
	})
}

func (m *model) pull(o pullback.Options) *link.Result {
	return m.foreseen(fmt.Sprint("pull ", o.Paths, o.NoDelete), func(dry bool) (*link.Result, error) {
		o.Yes, o.DryRun = true, dry
		return pullback.Pull(m.Context(), m.link, o)
	})
}

func (m *model) undo() {
	if r, err := pullback.Undo(m.Context(), m.link, pullback.UndoOptions{}); !fault.Is(err, "nothing_to_undo") {
		m.did("undo")(r, err)
	}
}

// saved returns the marks in the undo data of the last n operations.
func (m *model) saved(n int) map[string]int {
	operations, err := pullback.Log(m.link)
	e2e.Must(m, err)
	kept := files{}
	for _, o := range operations[:min(n, len(operations))] {
		for _, s := range o.Saved {
			if content, err := os.ReadFile(string(s.File)); err == nil {
				kept[string(s.File)] = string(content)
			}
		}
	}
	return marksOf(kept)
}

// resolve settles one of the conflicts that status shows, and reports whether there was any.
func (m *model) resolve() bool {
	status, err := pullback.Status(m.Context(), m.link, pullback.StatusOptions{})
	e2e.Must(m, err)
	if len(status.Problems) == 0 {
		return false
	}
	o := pullback.ResolveOptions{Side: pick(m, pullback.Local, pullback.Remote, pullback.Merge), Paths: []string{string(pick(m, status.Problems...).Path)}}
	r, err := pullback.Resolve(m.Context(), m.link, o)
	if fault.Is(err, "not_mergeable") || fault.Is(err, "in_the_way") {
		return true
	}
	if m.did(fmt.Sprint("resolve ", o, " of ", status.Problems))(r, err).Pending() {
		m.Fatal("the resolve left a problem")
	}
	for mark := range m.saved(1) {
		if m.live[mark] && o.Side != pullback.Merge {
			delete(m.live, mark)
			m.passedOver[mark] = true
		}
	}
	return true
}

func (m *model) checkNothingLost() {
	m.Helper()
	local, remote, saved := marksOf(m.Local.Files()), marksOf(m.Remote.Files()), m.saved(1<<30)
	for mark := range m.live {
		if local[mark]+remote[mark] == 0 {
			m.Fatalf("%s is in neither tree", mark)
		}
	}
	for mark := range m.passedOver {
		if saved[mark] == 0 {
			m.Fatalf("%s has left the undo data", mark)
		}
	}
}

func TestPushesLeaveTheTreesEqual(t *testing.T) {
	eachSeed(t, 4, func(m *model) {
		for range 10 {
			for range 1 + m.rand.IntN(4) {
				m.edit(m.Local)
			}
			if len(m.push().Problems) > 0 {
				m.Fatal("a push to an untouched remote left a problem")
			}
			m.Remote.Is(m.Local.Files())
		}
		if len(m.pull(pullback.Options{}).Changes) > 0 {
			m.Fatal("a pull from an untouched remote changed something")
		}
	})
}

func TestPullsLeaveTheTreesEqualAndUndoTakesEachBack(t *testing.T) {
	eachSeed(t, 4, func(m *model) {
		var past []files
		for range 6 {
			for range 1 + m.rand.IntN(4) {
				m.edit(m.Remote)
			}
			if before := m.Local.Files(); len(m.pull(pullback.Options{}).Changes) > 0 {
				past = append(past, before)
			}
			m.Local.Is(m.Remote.Files())
		}
		remote := m.Remote.Files()
		for _, before := range slices.Backward(past) {
			m.undo()
			m.Local.Is(before)
		}
		m.push()
		m.Remote.Is(remote)
		m.pull(pullback.Options{})
		m.Local.Is(remote)
	})
}

// step edits either side, then runs one of the commands, or of extra.
func (m *model) step(extra ...func()) {
	for range m.rand.IntN(4) {
		m.edit(pick(m, m.Local, m.Remote))
	}
	before := m.products()
	pick(m, append(extra,
		func() { m.push() },
		func() { m.push() },
		func() { m.pull(pullback.Options{}) },
		func() { m.pull(pullback.Options{NoDelete: m.rand.IntN(2) == 0}) },
		func() { m.resolve() },
		func() { m.resolve() },
		m.undo,
	)...)()
	if m.checkNothingLost(); !slices.Equal(before, m.products()) {
		m.Fatalf("the ignored files were %q, and are %q", before, m.products())
	}
}

// products lists the side and content of each ignored file. One may move with its directory.
func (m *model) products() (all []string) {
	for _, tree := range []e2e.Tree{m.Local, m.Remote} {
		for name, content := range tree.Files() {
			if strings.HasSuffix(name, ".o") {
				all = append(all, path.Base(tree.Root)+content)
			}
		}
	}
	slices.Sort(all)
	return all
}

func (m *model) converge() {
	for round := 0; ; round++ {
		pulled := m.pull(pullback.Options{})
		resolved := m.resolve()
		pushed := m.push()
		m.checkNothingLost()
		if !resolved && len(pulled.Changes)+len(pushed.Changes)+len(pushed.Problems) == 0 {
			break
		}
		if round == 30 {
			m.Fatal("the two sides do not settle")
		}
	}
	m.Remote.Is(m.Local.Files())
}

func TestEditsOnBothSidesAreNeverLostAndConverge(t *testing.T) {
	eachSeed(t, 8, func(m *model) {
		for range 14 {
			m.step(func() { m.pull(pullback.Options{Paths: []string{m.anyPath()}}) })
		}
		m.converge()
	})
}

func TestIgnoredFilesNeverCrossOrChange(t *testing.T) {
	eachSeed(t, 4, func(m *model) {
		for i := range 14 {
			tree, name := pick(m, m.Local, m.Remote), path.Dir(m.anyPath())+"/built.o"
			if info, err := os.Lstat(tree.Path(path.Dir(name))); err == nil && info.IsDir() {
				m.Logf("%s: built %s", path.Base(tree.Root), name)
				tree.Write(files{name: fmt.Sprint(i)})
			}
			m.step()
		}
		m.Shell(m.Local, "find . ../remote -name '*.o' -delete")
		m.converge()
	})
}
