package hold

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/gittest"
)

// parse reads "a" as a file, "a/" as a directory, "-a" as a deletion and "a->b" as a link.
func parse(change string) Incoming {
	if name, target, ok := strings.Cut(change, "->"); ok {
		return Incoming{Path: name, Kind: Symlink, Target: target}
	}
	if name, ok := strings.CutPrefix(change, "-"); ok {
		return Incoming{Path: name}
	}
	if name, ok := strings.CutSuffix(change, "/"); ok {
		return Incoming{Path: name, Kind: Dir}
	}
	return Incoming{Path: change, Kind: File}
}

// pull checks changes together, and returns those that are held with their reasons.
func pull(p *Policy, changes ...string) map[string]string {
	after := func(rel string) (Kind, string) {
		for _, change := range changes {
			if in := parse(change); in.Path == rel {
				return in.Kind, in.Target
			} else if in.Kind != Absent && strings.HasPrefix(in.Path, rel+"/") {
				return Dir, ""
			}
		}
		return onDisk(p.abs(rel))
	}
	held := map[string]string{}
	for _, change := range changes {
		if reason, ok := p.Check(parse(change), after); ok {
			held[change] = reason
		}
	}
	return held
}

// expect checks each change as a pull of its own.
func expect(t *testing.T, root, held, free string) {
	t.Helper()
	for change := range strings.FieldsSeq(held) {
		if len(pull(New(t.Context(), root), change)) == 0 {
			t.Errorf("%q is not held", change)
		}
	}
	for change := range strings.FieldsSeq(free) {
		if got := pull(New(t.Context(), root), change); len(got) > 0 {
			t.Errorf("held: %q", got)
		}
	}
}

func TestNames(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{".envrc": "", "sub/.gitignore": ""})
	expect(t, root,
		`.sow-tmp-a-next/b .envrc a/b/.ENVRC .envrc. -.envrc .envrc/ sow.toml .sowignore .husky/pre-commit .githooks/a/b lefthook.yml mise.local.toml
		.vscode/tasks.json .VSCode/Settings.json a.code-workspace .idea/workspace.xml .claude/settings.local.json .claude/hooks/a.sh
		.mcp.json .cursor/hooks.json .codex/config.toml .pre-commit-config.yaml sub/.gitignore/ .gitignore->a `+
			".env\u200crc .hu\u017f\u212ay/pre-push \u017fow.toml",
		`main.go package.json Makefile CLAUDE.md AGENTS.md .claude/commands/a.md .cursor/rules/a.mdc .vscode/extensions.json
		.vscode/ .husky/ -.vscode tasks.json src/hooks/use.ts lefthook.go .github/workflows/ci.yml .gitignore HEAD config`)
}

func TestIncomingLinks(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		"out": "-> ..", "inside": "-> src", "src/a": "", "app/.envrc": "", ".vscode/tasks.json": "", "loop": "-> loop",
	})
	expect(t, root,
		`l->/etc l->.. a/l->../../b l->out l->out/x l->.git l->src/.GIT/config l->.envrc l->.vscode l->.husky/x l->. l->app l->loop
		l->src/../b .vscode->src .claude->src a/.husky->b .config->src`,
		`l->src l->inside/a src/l->../inside l->missing l->./src/a l->.vscode/extensions.json bin/x->../lib/x.js`)

	held := pull(New(t.Context(), root), "a->b", "b->c/d", "c->../elsewhere", "e->src")
	if got, want := slices.Sorted(maps.Keys(held)), []string{"a->b", "b->c/d", "c->../elsewhere"}; !slices.Equal(got, want) {
		t.Errorf("held %q, want %q", got, want)
	}
}

func TestWhatLocalLinksLeadTo(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		".envrc": "-> env/current", "env/current": "-> dev.sh", ".vscode": "-> editor", "editor/launch.json": "-> ../debug.json",
		".claude/hooks/stop": "-> ../../tools/stop.sh", "app/.envrc": "-> ../shared.sh", "plain": "-> src",
	})
	gittest.Git(t, root, "init")
	gittest.Write(t, root, map[string]string{".git/hooks/pre-commit": "-> ../../scripts/check"})
	expect(t, root,
		`env/dev.sh env/current -env/current editor/tasks.json debug.json tools/stop.sh scripts/check SCRIPTS/check scripts->src
		-.vscode .vscode/ l->scripts/check l->editor`,
		`env/other.sh editor/notes.txt scripts/build scripts/ src/a`)
	p := New(t.Context(), root)
	p.AddLinks("app/.envrc", "plain")
	p.AddConfig(root + "/ci.toml")
	if held := pull(p, "shared.sh", "ci.toml", "src/a"); len(held) != 2 || held["src/a"] != "" {
		t.Errorf("held %q", held)
	}
}

func TestGitSettings(t *testing.T) {
	home := gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"ws/inner/a": "", "ws/flat/a": "", "ws/team.inc": "[include]\npath = more.inc\n"})
	for dir, settings := range map[string]map[string]string{
		".": {
			"core.hooksPath": "ws/ci/h\u00e9", "include.path": "../ws/team.inc", "includeIf.onbranch:other.path": "../ws/other.inc",
			"core.excludesFile": "ws/skip", "core.attributesFile": root + "/ws/attrs",
		},
		"ws/inner": {"core.hooksPath": "hooks"},
		"ws/flat":  {"core.hooksPath": "."},
	} {
		gittest.Git(t, root+"/"+dir, "init")
		for key, value := range settings {
			gittest.Git(t, root+"/"+dir, "config", key, value)
		}
	}
	gittest.Write(t, home, map[string]string{".config/git/config": "-> " + root + "/ws/dotfile"})
	gittest.Git(t, root, "config", "--global", "include.path", "~/.config/git/config")
	expect(t, root+"/ws",
		"ci/h\u00e9/pre-commit CI/HE\u0301/x ci->src l->ci team.inc more.inc other.inc skip attrs inner/hooks/pre-push flat/pre-commit dotfile l->inner",
		"ci/build.sh hooks/pre-push inner/a flat/a")

	gittest.Write(t, root, map[string]string{"ws/team.inc": "[broken"})
	expect(t, root+"/ws", "main.go", "")
}

func TestBareRepositories(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"half/objects/a": "", "half/refs/a": ""})
	gittest.Git(t, root, "init", "--bare", "fixture")
	expect(t, root, "half/HEAD half/HEAD->refs/a fixture/config fixture/hooks/update", "half/config half/refs/b fixture/README other/HEAD")
	for _, changes := range [][]string{
		{"x/HEAD", "x/objects/a", "x/refs/"}, {"x/Head", "X/Objects/", "x/REFS/"}, {"HEAD", "commondir"},
	} {
		if held := pull(New(t.Context(), root), changes...); len(held) == 0 {
			t.Errorf("none of %q is held", changes)
		}
	}
}

func TestGitIgnoreWidens(t *testing.T) {
	const before = "*.log\n!keep.log\n.env\n"
	for after, want := range map[string]bool{
		before:                                  false,
		"dist/\n" + before + "\n# new\n\\!x":    false,
		"\ufeff*.log \r\n!keep.log\r\n.env\r\n": false,
		"":                                      true,
		"*.log\n!keep.log\n":                    true,
		before + "!.env\n":                      true,
		before + "!keep.log\n":                  true,
		"!keep.log\n*.log\n.env\n":              true,
		"*.log\n!keep.log\n.env\t\n":            true,
		"*.log\n!keep.log\n\ufeff.env\n":        true,
	} {
		if GitIgnoreWidens([]byte(before), []byte(after)) != want {
			t.Errorf("%q: got %v", after, !want)
		}
	}
	if GitIgnoreWidens(nil, []byte("a\n")) || !GitIgnoreWidens(nil, []byte("\ufeff!a\n")) {
		t.Error("a new file is not judged by its negations")
	}
	if !IsGitIgnore("a/.GitIgnore") || IsGitIgnore("Go.gitignore") {
		t.Error("IsGitIgnore does not go by the folded name")
	}
}

func TestLeavesRoot(t *testing.T) {
	for link, want := range map[string]bool{"l->..": true, "l->/a": true, "a/l->../../b": true, "a/l->..": false, "l->..b": false} {
		if in := parse(link); LeavesRoot(in.Path, in.Target) != want {
			t.Errorf("%s: got %v", link, !want)
		}
	}
}
