package ignore_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/test/gittest"
)

var (
	hardNames = []string{
		"a", "b", "ab", "Ac", "doc", "c++", "$R.BIN", "x.o", "x.O.d", "y.tar.gz", ".hid", "a b", "a ", " a", "#c", "!n",
		"[a]", "a*", "q?", `a\b`, "(a|b)", "-", "]", "^", "7", "n\nl", "a\n", "t\t", "r\r", "\xff", "a\xc3", "é", "#$~",
	}
	hardGlobs = []string{
		"*", "*", "**", "**", "***", "?", "??", "a*", "*b", "*a*", "a?", "?*", "*.o", "*.*", "*.o.*", "*.tar.gz", "*.[oO]", ".*",
		"[ab]", "[!a]", "[^a]*", "[a-c]*", "[A-Z]*", "[]]", "[!]]", "[a-]", "[--7]", "[b-a]", `[\]a]`, `[a-\c]`, "[a/b]", "[", "[a",
		"[[:alpha:]]", "[[:upper:]]*", "*[[:space:]]", "[[:digit:][:punct:]]", "[[:bogus:]]", "[[:a]", "[[:]", "[é]*", "[\x80-\xff]",
		`\#c`, `\!n`, `a\ `, `a\*`, `q\?`, `\[a]`, `a\\b`, `a\`, `\Ac`, "n?l", "a**b", "**b", "AB", "DOC", "",
	}
)

type generator struct{ *rand.Rand }

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

// dir draws from few names, so that rules with paths in them find something to match.
func (g generator) dir() string { return g.pick("a", "b", "doc", "c++", "Ac", "\xff", "n\nl") }

func (g generator) ignoreFile() string {
	file := g.pick("", "", "\ufeff")
	for range 1 + g.IntN(6) {
		line := g.pick("", "", "!") + g.pick("", "", "/")
		for g.IntN(3) == 0 {
			line += g.pick(g.dir(), g.dir(), "**", g.pick(hardGlobs...)) + "/"
		}
		line += g.pick(g.pick(hardNames...), g.pick(hardGlobs...), g.pick(hardGlobs...), g.dir())
		file += line + g.pick("", "", "", "/") + g.pick("\n", "\n", "\r\n", "  \n", " \r\n")
	}
	return strings.TrimSuffix(file, g.pick("\n", ""))
}

// tree fills root and returns its files and directories, leaving out names that the disk refuses.
func (g generator) tree(root string) (files, dirs []string) {
	dirs = []string{"."}
	for range 20 {
		if dir := path.Join(g.pick(dirs...), g.dir()); os.Mkdir(root+"/"+dir, 0o755) == nil {
			dirs = append(dirs, dir)
		}
	}
	for range 250 {
		if file := path.Join(g.pick(dirs...), g.pick(hardNames...)); os.WriteFile(root+"/"+file, nil, 0o644) == nil {
			files = append(files, file)
		}
	}
	return files, dirs
}

func TestSelectionEqualsGits(t *testing.T) {
	home := gittest.Home(t)
	for seed := range uint64(8) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		root := gittest.Tree(t, nil)
		files, dirs := g.tree(root)
		gittest.Git(t, root, "init")
		add := []string{"--literal-pathspecs", "add", "-f", "--"}
		for range 12 {
			add = append(add, g.pick(files...))
		}
		gittest.Git(t, root, add...)
		if seed%4 == 3 {
			gittest.Git(t, root, "config", "core.ignoreCase", "true")
		}
		withRules := []string{".", dirs[1], g.pick(dirs...), g.pick(dirs...)}
		for round := range 30 {
			rules := map[string]string{".git/info/exclude": g.ignoreFile()}
			for _, dir := range withRules {
				rules[dir+"/.gitignore"] = g.ignoreFile()
			}
			global := g.ignoreFile()
			gittest.Write(t, root, rules)
			gittest.Write(t, home, map[string]string{".config/git/ignore": global})
			for _, dir := range []string{root, root + "/" + dirs[1]} {
				context := fmt.Sprintf("seed %d, round %d, in %q\nglobal %q\n%q", seed, round, dir, global, rules)
				compareWithGit(t, dir, dir == root, context)
			}
		}
	}
}

func compareWithGit(t *testing.T, dir string, isTop bool, context string) {
	t.Helper()
	list := func(flags ...string) []string {
		out := gittest.Git(t, dir, append([]string{"ls-files", "-z", "--exclude-standard"}, flags...)...)
		return slices.Sorted(strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }))
	}
	want := list("-co")
	if len(want) == 0 && !isTop {
		return // an ignored root stands alone
	}
	host := open(t, dir, ignore.Options{})
	if diff := cmp.Diff(want, selected(t, dir, host)); diff != "" {
		t.Fatalf("%s\n(-git +sow)\n%s", context, diff)
	}
	folds := func() bool { return strings.Contains(gittest.Git(t, dir, "config", "--list"), "ignorecase=true") }
	if isTop || slices.Equal(host.Inherited(), []string{"*"}) || folds() {
		return // ignore lines cannot tell the remote of case folding, or of an ignored root
	}
	remote := open(t, dir, ignore.Options{Remote: true, Inherited: host.Inherited()})
	got := append(selected(t, dir, remote), list("-c")...)
	slices.Sort(got)
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		t.Fatalf("%s\ninherited %q\n(-git +remote)\n%s", context, host.Inherited(), diff)
	}
}

// FuzzRules checks that any file can be read, and that the rules that the
// remote inherits decide as the originals do.
func FuzzRules(f *testing.F) {
	for i, glob := range hardGlobs {
		f.Add("a/**/"+glob+"\r\n!"+glob+"/\n"+glob, hardNames[i%len(hardNames)])
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, file, name string) {
		if name == "" || strings.ContainsAny(name, "/\x00") {
			return
		}
		first := open(t, root, ignore.Options{Remote: true, Inherited: ignore.Lines([]byte(file))})
		second := open(t, root, ignore.Options{Remote: true, Inherited: first.Inherited()})
		dirs := []*ignore.Dir{
			open(t, root, ignore.Options{Remote: true}).Root(ignore.Files{GitIgnore: []byte(file)}),
			second.Root(ignore.Files{}),
		}
		for _, parent := range []string{"a", name, "b"} {
			for _, isDir := range []bool{false, true} {
				if want, got := dirs[0].Decide(name, isDir), dirs[1].Decide(name, isDir); got != want {
					t.Fatalf("%v by the file, but %v by %q", want, got, first.Inherited())
				}
			}
			dirs[0], dirs[1] = dirs[0].Enter(parent, ignore.Files{}), dirs[1].Enter(parent, ignore.Files{})
		}
	})
}

// FuzzSowIgnore checks that the way in which a .sowignore was saved changes nothing.
func FuzzSowIgnore(f *testing.F) {
	f.Add("./build/\n*.log  \n!keep.log", "a.log")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, file, name string) {
		if name == "" || strings.ContainsAny(name, "/\x00") || !utf8.ValidString(file) || strings.ContainsAny(file, "\r\x00\ufeff") {
			return
		}
		decide := func(content []byte) ignore.Verdict {
			return open(t, root, ignore.Options{Remote: true}).Root(ignore.Files{SowIgnore: content}).Decide(name, false)
		}
		windows := "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")
		wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
		if plain, crlf, utf16 := decide([]byte(file)), decide([]byte(windows)), decide(wide); crlf != plain || utf16 != plain {
			t.Errorf("%v, but %v with CRLF and %v as UTF-16", plain, crlf, utf16)
		}
	})
}
