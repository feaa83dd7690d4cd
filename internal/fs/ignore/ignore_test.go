package ignore_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/test/gittest"
)

func open(t *testing.T, root string, o ignore.Options) *ignore.Rules {
	t.Helper()
	var sent ignore.Options
	if err := codec.Decode(codec.Append(nil, codec.Message(&o)), codec.Message(&sent)); err != nil {
		t.Fatal(err)
	}
	rules, err := ignore.Open(t.Context(), root, sent)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func filesOf(dir string) (f ignore.Files) {
	f.GitIgnore, _ = os.ReadFile(dir + "/.gitignore")
	f.SowIgnore, _ = os.ReadFile(dir + "/.sowignore")
	f.Attributes, _ = os.ReadFile(dir + "/.gitattributes")
	for _, name := range ignore.Markers {
		if _, err := os.Lstat(dir + "/" + name); err == nil {
			f.Marker = name
		}
	}
	_, err := os.Lstat(dir + "/.git")
	f.HasGit = err == nil
	return f
}

// selected scans root as sow does, and returns the selected files.
func selected(t *testing.T, root string, rules *ignore.Rules) (files []string) {
	t.Helper()
	var walk func(prefix string, d *ignore.Dir)
	walk = func(prefix string, d *ignore.Dir) {
		entries, err := os.ReadDir(root + "/" + prefix)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range entries {
			switch v := d.Decide(e.Name(), e.IsDir()); {
			case e.IsDir() && (v == ignore.Selected || v == ignore.Partial):
				walk(prefix+e.Name()+"/", d.Enter(e.Name(), filesOf(root+"/"+prefix+e.Name())))
			case v == ignore.Selected:
				files = append(files, prefix+e.Name())
			}
		}
	}
	walk("", rules.Root(filesOf(root)))
	if err := rules.Err(); err != nil {
		t.Fatal(err)
	}
	slices.Sort(files)
	return files
}

// why takes a path that ends in a slash for a directory.
func why(root string, rules *ignore.Rules, path string) ignore.Reason {
	path, isDir := strings.CutSuffix(path, "/")
	d, parts := rules.Root(filesOf(root)), strings.Split(path, "/")
	for _, name := range parts[:len(parts)-1] {
		root += "/" + name
		d = d.Enter(name, filesOf(root))
	}
	name := parts[len(parts)-1]
	if reason, ok := d.Enter(name, filesOf(root+"/"+name)).Revised(); ok && isDir {
		return reason
	}
	return d.Why(name, isDir)
}

type verdicts map[ignore.Verdict]string

func expect(t *testing.T, root string, o ignore.Options, want verdicts) {
	t.Helper()
	rules := open(t, root, o)
	for verdict, paths := range want {
		for path := range strings.FieldsSeq(paths) {
			if got := why(root, rules, path); got.Verdict != verdict {
				t.Errorf("%+v: %s is %v, want %v", o, path, got, verdict)
			}
		}
	}
}

func project(t *testing.T) string {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		".gitignore": "# output\nbuild/\nnode_modules/\nvendor/\n*.log\n.env\n", ".sowignore": "docs/\n*.psd\n!keep.log\n",
		"vendor/kept.go": "", "tracked.log": "", "docs/a.md": "", "test/server.key": "", ".ssh/config": "", "art.psd": "",
	})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", "-f", ".")
	return root
}

func TestPrecedence(t *testing.T) {
	root := project(t)
	expect(t, root, ignore.Options{}, verdicts{
		ignore.Selected: "main.go tracked.log vendor/kept.go",
		ignore.Tracked:  "test/server.key .ssh/config",
		ignore.Partial:  "vendor/ .ssh/",
		ignore.Ignored:  "x.log keep.log build/ build/a/b vendor/new.go vendor/sub/",
		ignore.Excluded: "docs/ docs/a.md art.psd sub/b.psd",
		ignore.Secret:   ".env sub/server.key .ssh/anything build/.env",
		ignore.Reserved: ".git/ .git/config sub/.GIT/hooks/x .sow/",
	})
	expect(t, root, ignore.Options{Exclude: []string{"./vendor", "*.log", "!x.log"}, Include: []string{"*.log", ".env", ".ssh/"}}, verdicts{
		ignore.Selected: "x.log",
		ignore.Excluded: "vendor/ vendor/kept.go tracked.log y.log",
		ignore.Secret:   ".env .ssh/anything",
	})
	expect(t, root, ignore.Options{All: true, Exclude: []string{"tmp/"}}, verdicts{
		ignore.Selected: ".env build/ docs/a.md x.log",
		ignore.Excluded: "tmp/ a/tmp/b",
		ignore.Reserved: ".git/ a/.sow-tmp-1",
	})
	expect(t, root, ignore.Options{Remote: true, Inherited: []string{"*.tmp", "!x.log"}}, verdicts{
		ignore.Selected: "key.pem .env",
		ignore.Ignored:  "a.tmp x.log tracked.log vendor/ build/.env",
	})
}

func TestIncludeEntersOnlyWhatItNames(t *testing.T) {
	root := project(t)
	expect(t, root, ignore.Options{Include: []string{"*.log", "*/x.bin", "src/**/y.bin", "art.psd"}}, verdicts{
		ignore.Selected: "a.log src/a.log art.psd",
		ignore.Ignored:  "build/ build/a.log build/x.bin vendor/a.log src/node_modules/",
	})
	expect(t, root, ignore.Options{Include: []string{"build/**/*.bin", "docs/a.md", "**/vendor/lib/", "!*.map"}}, verdicts{
		ignore.Partial:  "build/ build/x/ docs/ sub/vendor/",
		ignore.Selected: "build/a.bin build/x/y/a.bin docs/a.md vendor/lib/ vendor/lib/a.log vendor/lib/node_modules/a a.map",
		ignore.Ignored:  "build/a.txt sub/build/ vendor/lib/a.map node_modules/vendor/lib/",
		ignore.Excluded: "docs/b.md",
	})
}

func TestReasons(t *testing.T) {
	root := project(t)
	rules := open(t, root, ignore.Options{Exclude: []string{"\x1b*"}})
	for path, want := range map[string]string{
		"main.go":     "selected: no rule matches",
		"tracked.log": "selected: tracked by git",
		"build/a/b":   "ignored by .gitignore:2: build/",
		"art.psd":     "excluded by .sowignore:2: *.psd",
		"\x1bx":       `excluded by the exclude pattern "\x1b*"`,
		"a.pem":       "withheld as a secret: it is untracked and matches *.pem",
	} {
		if got := why(root, rules, path).String(); got != want {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}

func TestSecretNames(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{".aws/config": ""})
	expect(t, root, ignore.Options{}, verdicts{
		ignore.Secret: `.env .ENV .env.local .env.production .envrc prod.env .env.example.local id_rsa id_ed25519_work a/key.pem
			TLS.KEY a.p12 .netrc .npmrc .pypirc .git-credentials home/.aws/credentials .ssh/ .kube/config .docker/config.json
			.claude/.credentials.json .codex/auth.json .config/gh/hosts.yml`,
		ignore.Selected: `.env.example .env.local.sample .env.template .env.dist example.env .env/ .env/bin/python env.go
			id_rsa.pub id_rsa_test.go key.go pem.go credentials.go credentials config.json auth.json .aws/config talk.key/ ssh/`,
	})
	expect(t, root+"/.aws", ignore.Options{}, verdicts{ignore.Secret: "credentials"})
}

func TestNestedRepositoriesFollowTheirOwnRules(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{".gitignore": "*.log\ndeps/\n", ".sowignore": "*.psd\n"})
	gittest.Git(t, root, "init")
	for _, dir := range []string{"inner", "deps/module", "deps/clone"} {
		gittest.Write(t, root+"/"+dir, map[string]string{".gitignore": ".*\n*.o\n", "a.log": "", "kept.o": "", "new.o": "", "a.psd": ""})
		gittest.Git(t, root+"/"+dir, "init")
		gittest.Git(t, root+"/"+dir, "add", "-f", "kept.o")
		gittest.Git(t, root+"/"+dir, "commit", "-m", "first")
	}
	gittest.Git(t, root, "add", "-f", "deps/module")
	want := strings.Fields(".gitignore .sowignore deps/module/a.log deps/module/kept.o inner/a.log inner/kept.o")
	if diff := cmp.Diff(want, selected(t, root, open(t, root, ignore.Options{}))); diff != "" {
		t.Error(diff)
	}
}

func TestAnIgnoredRootStandsAlone(t *testing.T) {
	root := project(t)
	gittest.Write(t, root, map[string]string{"build/.gitignore": "*.tmp\n"})
	expect(t, root+"/build", ignore.Options{}, verdicts{ignore.Selected: "app a.log", ignore.Ignored: "a.tmp"})
	expect(t, root+"/vendor", ignore.Options{}, verdicts{ignore.Selected: "kept.go", ignore.Ignored: "new.go"})
}

func TestGlobalExcludes(t *testing.T) {
	root := project(t)
	gittest.Write(t, os.Getenv("HOME"), map[string]string{".config/git/ignore": "*.default", "mine": "*.mine"})
	gittest.Git(t, root, "config", "core.excludesFile", "~/mine")
	expect(t, root, ignore.Options{}, verdicts{ignore.Selected: "a.default", ignore.Ignored: "a.mine"})
	expect(t, root, ignore.Options{Remote: true}, verdicts{ignore.Selected: "a.default a.mine"})
	t.Setenv("PATH", t.TempDir())
	expect(t, root, ignore.Options{}, verdicts{ignore.Selected: "a.mine", ignore.Ignored: "a.default a.log"})
}

func TestNothingIsSelectedAfterAFailure(t *testing.T) {
	for code, damage := range map[string]map[string]string{
		"git_failed":            {".git/index": "damaged"},
		"ignore_file_too_large": {".gitignore": strings.Repeat("x", ignore.MaxFileSize+1)},
	} {
		root := project(t)
		gittest.Write(t, root, damage)
		rules := open(t, root, ignore.Options{})
		why(root, rules, "tracked.log")
		if got := why(root, rules, "main.go"); !fault.Is(rules.Err(), code) || got.Verdict == ignore.Selected {
			t.Errorf("%s: error %v, and main.go is %v", code, rules.Err(), got)
		}
	}
}

func TestDecideDoesNotAllocate(t *testing.T) {
	root := project(t)
	d := open(t, root, ignore.Options{Exclude: []string{"*.[oa]x"}}).Root(filesOf(root))
	for _, name := range []string{"main.go", "Makefile", ".clang-format", "a.log", "file_12.dat"} {
		if n := testing.AllocsPerRun(20, func() { d.Decide(name, false) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestIsReserved(t *testing.T) {
	for _, name := range []string{".git", ".GiT", ".git. ", ".git::$INDEX_ALLOCATION", "GIT~1", ".g\u200cit", "\ufeff.git\u200d", ".sow", ".\u017fow", ".sow-tmp-", ".SOW-TMP-x"} {
		if !ignore.IsReserved(name) {
			t.Errorf("%q is not reserved", name)
		}
	}
	for _, name := range []string{"", ".", "git", ".gi", ".gitignore", ".git.x", "git~2", ".sowignore", "sow.toml", "\xe2", ".git\xff"} {
		if ignore.IsReserved(name) {
			t.Errorf("%q is reserved", name)
		}
	}
}

func TestPatterns(t *testing.T) {
	p, err := ignore.Compile([]string{"results/", "!results/tmp", "/out/*.csv"})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"results": false, "results/a": true, "x/results/a/b": true, "results/tmp/a": false, "out/a.csv": true, "x/out/a.csv": false,
	} {
		if p.Covers(path, false) != want {
			t.Errorf("Covers(%q) = %v", path, !want)
		}
	}
	if (*ignore.Patterns)(nil).Covers("a", true) {
		t.Error("nil covers a path")
	}
	for _, bad := range []string{"[a", `a\`, "../a", "a//b", "/"} {
		if _, err := ignore.Compile([]string{bad}); !fault.Is(err, "bad_pattern") {
			t.Errorf("%q: error %v", bad, err)
		}
	}
}
