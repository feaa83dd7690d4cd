package hold

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/gittest"
)

func TestWhatGitsCommandsName(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"check": "", "src/a.js": "", "linked": "-> tools/real"})
	gittest.Git(t, root, "init")
	for key, command := range map[string]string{
		"hook.a.command":    "./scripts/lint --config=ci/lint.js src && npm test",
		"hook.b.command":    `sh check; "$(git rev-parse --show-toplevel)/bin/one" | $PWD/bin/two`,
		"hook.c.command":    "python3 later.py " + root + "/bin/three ./linked 'my tools/x.sh'",
		"filter.nb.clean":   "tools/strip %f",
		"diff.odt.textconv": "tools/odt2txt",
		"merge.lock.driver": "tools/merge-lock %O %A %B",
	} {
		gittest.Git(t, root, "config", key, command)
	}
	expect(t, root,
		`scripts/lint scripts->src ci/lint.js check -check bin/one bin/two bin/three later.py tools/real tools/strip tools/odt2txt tools/merge-lock`,
		`src/a.js test/a.js scripts/other npm`)
	if held := pull(New(t.Context(), root), "my tools/x.sh"); len(held) == 0 {
		t.Error("a quoted path is not held")
	}
}

func TestEverySettingThatGitRuns(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"main.go": "", "bin/pager": ""})
	gittest.Git(t, root, "init")
	var held []string
	for key := range strings.FieldsSeq(`diff.external core.pager pager.log core.editor sequence.editor core.sshCommand core.askPass
		credential.helper credential.https://example.com.helper alias.a alias.b.command submodule.lib.update gpg.ssh.program
		interactive.diffFilter mergetool.mine.cmd remote.origin.uploadpack init.templateDir`) {
		file := "tools/" + strings.NewReplacer(":", "", "/", "").Replace(key)
		value := file
		if strings.HasPrefix(key, "alias.") || strings.HasSuffix(key, ".helper") || strings.HasSuffix(key, ".update") {
			value = "!./" + file + " --flag"
		}
		gittest.Git(t, root, "config", key, value)
		held = append(held, file)
	}
	gittest.Git(t, root, "config", "--add", "credential.helper", "cache")
	gittest.Git(t, root, "config", "alias.blame-main", "blame main.go")
	gittest.Git(t, root, "config", "commit.template", "tools/message.txt")
	t.Setenv("GIT_EDITOR", "tools/editor")
	t.Setenv("GIT_PAGER", "pager")
	t.Setenv("PATH", root+"/bin:"+os.Getenv("PATH"))
	expect(t, root, strings.Join(held, " ")+" tools/editor bin/pager", `main.go tools/message.txt tools/other bin/other cache`)
}

func TestHowACommandNamesWhatItRuns(t *testing.T) {
	home := gittest.Home(t)
	root := home + "/project"
	gittest.Write(t, root, map[string]string{"scripts/lint": "", "src/a.js": "", "hooks/check.py": "", "tools/vet/main.go": ""})
	gittest.Git(t, root, "init")
	for _, c := range []struct{ command, held, free string }{
		{`cd scripts && ./lint.sh`, `scripts/lint.sh scripts->src`, `scripts/other.sh scripts/`},
		{`cd "$(git rev-parse --show-toplevel)/scripts" && sh lint`, `scripts/lint`, `scripts/other`},
		{`cd $(git rev-parse --show-toplevel)/new; cd -P deep; ./a`, `new/deep/a`, `new/deep/b`},
		{`sh -c '(cd scripts && ./a) && cd ci && ./b'`, `scripts/a ci/b`, `ci/c`},
		{`env -C scripts ./a`, `scripts/a`, `scripts/b`},
		{`PATH=$PATH:scripts lint`, `scripts/lint`, `scripts/other`},
		{`"${HOME}"/project/a && $HOME/project/b`, `a b`, `c`},
		{`cd src && eslint .`, ``, `src/a.js src/new.js`},
		{`python3 -m hooks.check src`, `hooks/check.py hooks/__init__.py hooks/check/__main__.py`, `hooks/other.py src/a.js src/__init__.py`},
		{`PYTHONPATH=lib .venv/bin/python -X dev -um check`, `lib/check.py lib/check/__init__.py`, `lib/other.py`},
		{`uv run -m hooks`, `hooks/__main__.py`, `hooks/check.py`},
		{`python3 hooks`, `hooks/__main__.py`, `hooks/check.py`},
		{`python3 a.py && git commit -m wip`, `a.py`, `wip.py`},
		{`node --no-warnings scripts/check src`, `scripts/check.js scripts/check/index.js`, `src/a.js src/index.js`},
		{`go run ./tools/vet ./...`, `tools/vet/main.go tools/vet/new.go`, `tools/other.go main.go`},
		{`go run .`, ``, `src/a.js`},
	} {
		t.Run(c.command, func(t *testing.T) {
			gittest.Git(t, root, "config", "hook.a.command", c.command)
			expect(t, root, c.held, c.free)
		})
	}
}

func TestAnAliasHoldsOnlyWhatItRuns(t *testing.T) {
	home := gittest.Home(t)
	root := home + "/project"
	gittest.Write(t, root, map[string]string{"README.md": "", "go.sum": "", "check": "", "tools/built": "", "src/a.js": ""})
	for _, file := range []string{"README.md", "go.sum", "check", "src/a.js"} {
		if err := os.Chmod(root+"/"+file, 0o644); err != nil { // tools/built stays executable
			t.Fatal(err)
		}
	}
	gittest.Git(t, root, "init")
	for _, c := range []struct{ command, held, free string }{
		{`git diff -- . ':!package-lock.json' ':(exclude)go.sum'`, ``, `package-lock.json go.sum`},
		{`git log --oneline > CHANGELOG.md`, ``, `CHANGELOG.md`},
		{`git add "README.md" && git commit -m docs`, ``, `README.md`},
		{`f() { echo $1 >> .gitignore; }; f`, ``, `.gitignore`},
		{`sh -c 'cat README.md; git diff ":(exclude)go.sum" | ./a' -`, `a`, `README.md go.sum`},
		{`git add "$(git rev-parse --show-toplevel)/README.md"`, ``, `README.md`},
		{`$EDITOR README.md; (git log) >go.sum; perl -pi -e 's/a/b/' check`, ``, `README.md go.sum check`},
		{`./a README.md >go.sum && A=1 tools/b; if ./c; then exec ./d; fi`, `a tools/b c d`, `README.md go.sum`},
		{`f() { . ./a; source b.sh; bash -eu -o pipefail check README.md; }; f`, `a b.sh check`, `README.md`},
		{`/usr/bin/env python3.12 -X dev a.py README.md; node -r ./b.js c.js; sh < d.sh`, `a.py b.js c.js d.sh`, `README.md`},
		{`python3 -m tools.notes README.md; awk -f a.awk go.sum`, `tools/notes.py a.awk`, `README.md go.sum`},
		{`cd src && "$(git rev-parse --show-toplevel)/a" a.js; "$HOME"/project/b`, `a b`, `src/a.js`},
		{"git tag \"v$(sh a.sh)\" `./b`", `a.sh b`, ``},
		{`git bisect run ./a; git rebase -x 'sh b.sh'; git ls-files | xargs -n 1 timeout 5s ./c`, `a b.sh c`, ``},
		{`git -c core.pager=tools/built log`, `tools/built`, ``},
		{`cat a.sh | sh`, `a.sh`, ``},
		{`go run . && go test ./... && run-parts ..; ~/Project; ~/project.`, ``, `README.md src/a.js`},
	} {
		t.Run(c.command, func(t *testing.T) {
			gittest.Git(t, root, "config", "alias.a", "!"+c.command)
			expect(t, root, c.held, c.free)
		})
	}
}

func TestAnAliasHoldsNoWholeRepository(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"app/main.go": ""})
	gittest.Git(t, root+"/app", "init")
	gittest.Git(t, root+"/app", "config", "alias.a", "!go run . && go run ./tools/vet")
	expect(t, root, `app/tools/vet/main.go`, `app/main.go`)
}

func TestWhatMercurialRuns(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		".hg/hgrc": "[paths]\ndefault = ../other/a.b\n[hooks]\r\npre-status = sh tools/a.sh &&\n  tools/b\ncommit.x = python:tools/c.py:run\n" +
			"# update = tools/old\n%include ../team.rc\n",
		"team.rc": "%include team.rc\n[extensions]\nrebase =\nmine = tools/ext\n", "tools/ext/__init__.py": "",
	})
	expect(t, root, `tools/a.sh tools/b tools/c.py team.rc tools/ext/__init__.py .hg/hgrc test/.hg/hgrc`, `tools/old rebase a.b`)
	expect(t, root+"/tools", `a.sh`, `old`)
}

func TestStartupFiles(t *testing.T) {
	home := gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"zshrc": "", "fish/config.fish": ""})
	gittest.Write(t, home, map[string]string{".zshrc": "-> " + root + "/zshrc", ".config/fish": "-> " + root + "/fish"})
	expect(t, root,
		`.bashrc a/.Profile .config/fish/conf.d/a.fish .gitconfig Library/LaunchAgents/a.plist zshrc fish/functions/cd.fish`,
		`bashrc profile.go .config/other library/a`)
}

func TestAttributesAreHeldWhereFilesAreEncrypted(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{".gitattributes": "*.bin filter=lfs\n", "ops/.gitattributes": "*.yaml filter=git-crypt\n"})
	gittest.Git(t, root, "init")
	expect(t, root, `ops/.gitattributes -ops/.gitattributes ops/prod/.GitAttributes`, `.gitattributes web/.gitattributes`)
	gittest.Git(t, root, "config", "filter.mine.clean", "sops --encrypt")
	expect(t, root, `.gitattributes web/.gitattributes`, `ops/a`)
}

func TestTheCallersPatterns(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"SOUL.md": "-> notes/soul", "hooks/a": ""})
	for want, changes := range map[bool]string{
		true:  `AGENTS.md a/agents.MD -AGENTS.md notes/soul hooks/a/b hooks->src agent/skills/x agent->src l->hooks/a .envrc`,
		false: `README.md a/hooks/x hooks/README agent/other l->src hooks/`,
	} {
		for change := range strings.FieldsSeq(changes) {
			p := New(t.Context(), root)
			if err := p.AddPatterns([]string{"AGENTS.md", "SOUL.md", "/hooks/", "!/hooks/README", "agent/skills", "!.envrc"}); err != nil {
				t.Fatal(err)
			}
			if held := len(pull(p, change)) > 0; held != want {
				t.Errorf("%s: held is %v", change, held)
			}
		}
	}
}

func TestAGitIgnoreMustNarrowForBothGitAndSow(t *testing.T) {
	const before, asUTF16 = "a\n", "\xff\xfea\x00\n\x00"
	for _, change := range [][2]string{{before, asUTF16}, {asUTF16, asUTF16 + "!\x00a\x00\n\x00"}, {"a\rb\r", "a\rb\r\nc\n"}} {
		if !GitIgnoreWidens([]byte(change[0]), []byte(change[1])) {
			t.Errorf("%q to %q is not held", change[0], change[1])
		}
	}
}
