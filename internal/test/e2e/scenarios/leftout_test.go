package scenarios_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
)

const cacheTag = "Signature: 8a477f597d28d172789f06886806bc55\n"

var machineBuilt = files{
	"node_modules/x/a.node": "1", "src/__pycache__/a.pyc": "1", ".DS_Store": "1",
	"env/pyvenv.cfg": "1", "env/bin/python": "1", "target/CACHEDIR.TAG": cacheTag, "target/a": "1",
}

func TestWhatIsNotTheProjectTravelsNeitherWay(t *testing.T) {
	t.Parallel()
	foreign := files{".hg/hgrc": "1", "src/.svn/wc.db": "1", "lost+found/#1": "1"}
	project := files{"src/a.py": "1", "docs/CACHEDIR.TAG": "about the format"}
	w := e2e.New(t, union(project, machineBuilt, foreign))
	w.Remote.Write(files{".DS_Store": "theirs"})
	w.Sow(0, "seed", w.Remote.Root)
	w.Remote.Is(union(project, files{".DS_Store": "theirs"}))

	w.Local.Remove("node_modules", "src/__pycache__", ".DS_Store", "env", "target", ".hg", "src/.svn", "lost+found")
	w.Remote.Write(union(machineBuilt, foreign))
	settled(w)
	w.Sow(2, "pull", ".hg/hgrc").Says("another version control system")
	w.Sow(0, "pull", "env")
	w.Local.Is(union(project, files{"env/pyvenv.cfg": "1", "env/bin/python": "1"}))
	w.Sow(0, "link", "edit", "--all", "--pull-include", ".hg/")
	w.Sow(0, "pull")
	w.Local.Is(union(project, machineBuilt))
}

func leftOut(list []link.LeftOut) string {
	var words []string
	for _, file := range list {
		words = append(words, fmt.Sprintf("%s:%d:%v", file.Path, file.Size, file.Remote))
	}
	return strings.Join(words, " ")
}

func TestWhatTheRulesNowLeaveOutIsFrozen(t *testing.T) {
	t.Parallel()
	all := union(machineBuilt, files{"src/a.py": "1", ".npmrc.bak": "1"})
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			w := e2e.Seeded(t, all, "--all")
			w.Sow(0, "link", "edit", "--reset")
			settled(w)
			from, to := sides(w, command)
			from.Write(files{"env/bin/python": "22", "node_modules/x/a.node": "333"})
			settled(w)
			want := fmt.Sprintf("env/bin/python:2:%v node_modules/x/a.node:3:%[1]v", command == "pull")
			if diff := cmp.Diff(want, leftOut(e2e.Result[pullback.Report](w.Sow(0, "status", "--json")).Frozen)); diff != "" {
				t.Error(diff)
			}
			w.Sow(0, "status").Says("Frozen", "env/bin/python (2 B")

			from.Remove("node_modules", "src/__pycache__", ".DS_Store", "env", "target", ".npmrc.bak")
			settled(w)
			to.Is(all)
		})
	}
}

func TestTheSecretsThatTheRemoteMadeAreNamed(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{".gitignore": ".env*\n*.log\n"})
	w.Remote.Write(files{".env": "1", ".envrc": "22", "tls/a.key": "333", "a.log": "", "core": noise(1, 300_000)})
	const want = ".env:1:true .envrc:2:true tls/a.key:3:true"
	for _, command := range []string{"status", "diff", "pull"} {
		w.Sow(0, command, "--dry-run").Says("tls/a.key (3 B", "300 kB")
		got := e2e.Result[struct {
			Left []link.LeftOut `json:"remote_withheld"`
		}](w.Sow(0, command, "--json"))
		if diff := cmp.Diff(want, leftOut(got.Left)); diff != "" {
			t.Errorf("%s: %s", command, diff)
		}
	}
	w.Sow(0, "pull", "tls/a.key", ".env")
	if got := leftOut(result(w, 0, "pull").RemoteWithheld); got != ".envrc:2:true" {
		t.Errorf("still named: %s", got)
	}
}

func TestASowIgnoreThatCannotBeReadSendsNothing(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"sub/.sowignore": "-> ../.dockerignore", ".dockerignore": "./private\n", "sub/private/x": "1"})
	sent := files{"sub/.sowignore": "-> ../.dockerignore", ".dockerignore": "./private\n"}
	w.Remote.Is(sent)
	for _, broken := range []files{{"sub/.sowignore": "-> gone"}, {"sub/.sowignore/": ""}, {"sub/.sowignore": "private # mine\n"}} {
		w.Local.Write(broken)
		w.Sow(2, "push").Says("sub/.sowignore")
		w.Remote.Is(sent)
	}
}

func TestAHomeDirectoryNeedsYes(t *testing.T) {
	t.Parallel()
	for _, home := range []string{"", "users/me"} {
		w := e2e.New(t, files{"users/me/notes": "1"})
		w.Env = append(w.Env, "HOME="+w.Local.Path(home))
		w.Sow(4, "seed", w.Remote.Root).Says("home directory", "--yes")
		w.Sow(0, "seed", w.Remote.Root, "--dry-run").Says("notes")
		w.Shell(w.Local, "test ! -e ../remote")
		w.Sow(0, "seed", w.Remote.Root, "--yes")
		w.Remote.Write(files{"users/me/.bashrc": "run"})
		w.Sow(0, "push")
		leaves(w, 3, causes{"users/me/.bashrc": link.Held}, "pull")
	}
}

func TestALinkRemembersWhatElseToHold(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"AGENTS.md": "1"}, "--hold", "AGENTS.md")
	w.Sow(0, "link", "edit", "--hold", "skills/").Says("--hold AGENTS.md --hold skills/")
	w.Sow(2, "link", "edit", "--hold", "[a")
	w.Remote.Write(files{"AGENTS.md": "2", "skills/a": "1", "a": "1"})
	leaves(w, 3, causes{"AGENTS.md": link.Held, "skills/a": link.Held}, "pull")
	w.Sow(0, "resolve", "--remote", "AGENTS.md")
	w.Local.Is(files{"AGENTS.md": "2", "a": "1"})
}
