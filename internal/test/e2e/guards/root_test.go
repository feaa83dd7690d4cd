package guards_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

const agentsWork = "put a 8 theirs; mkdir new; echo theirs >new/file"

// above runs a script in the directory that holds the workspace, which is named local.
func (w world) above(script string) {
	w.Helper()
	w.Shell(e2e.Tree{TB: w.TB, Root: w.Dir}, helpers+script)
}

func TestAReplacedWorkspaceDoesNotEraseTheRemotesWork(t *testing.T) {
	for name, replace := range map[string]string{
		"a new clone":                      "rm -rf local; git clone -q backup local",
		"a clone into the same directory":  "rm -rf local/* local/.git; git clone -q backup local",
		"a backup moved into place":        "rm -rf local; mv backup local",
		"a backup copied over the old one": "rm -r local/new; cp -a backup/. local",
		"a clone with a newer commit":      "cd backup; put a 2 newer; git commit -qam newer; cd ..; rm -rf local; git clone -q backup local",
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"cp -a . ../backup; sleep 0.05")
			w.there(agentsWork)
			w.Sow(0, "pull")
			w.above(replace)
			e2e.Run(t, w.Command("push")).Says("sow pull")
			w.there("grep -q theirs a; grep -q theirs new/file")
			w.Sow(0, "pull")
			w.Sow(0, "push")
			w.here("grep -q theirs a; grep -q theirs new/file")
			w.inStep()
		})
	}
}

func TestAReplacedWorkspaceIsOtherwisePushedAsItIs(t *testing.T) {
	for name, row := range map[string]struct{ there, replace string }{
		"my own uncommitted files go":      {"true", "git clone -q local fresh; rm -rf local; mv fresh local"},
		"a copy has the work, and an edit": {agentsWork, "mv local old; cp -r old local; cd local; put a 2 mine"},
		"the work is in a commit here":     {agentsWork, "cd local; git add -A; git commit -qm all; put a 8 later; git commit -qam later; cd ..; mv local old; git clone -q old local"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"echo generated >g; put b 2 mine")
			w.there(row.there)
			w.Sow(0, "pull")
			w.above(row.replace)
			want := w.Local.Files()
			w.Sow(0, "exec", "--", "true")
			w.Remote.Is(want)
		})
	}
}

func TestTheRemotesCommitsComeAgainToAWorkspaceThatLacksOnlyThem(t *testing.T) {
	for name, replace := range map[string]string{
		"a new clone":                      "rm -rf local; git clone -q backup local",
		"a backup copied over the old one": "rm -r local/new; cp -a backup/. local",
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"cp -a . ../backup; sleep 0.05")
			for _, work := range []string{agentsWork, "rm -r d; mv b new/b"} {
				w.there(work + "; git add -A; git commit -qm theirs")
				w.Sow(0, "pull")
			}
			head := w.there("put a 1 uncommitted; git rev-parse HEAD")
			w.Sow(0, "pull")
			theirs := w.Remote.Files()
			w.above(replace)
			w.Sow(0, "push").Says("commits that the remote made", "sow pull")
			w.Remote.Is(theirs)
			w.Sow(0, "pull").Says("took 2 commits")
			w.Local.Is(theirs)
			w.here("test $(git rev-parse HEAD) = " + head)
			w.inStep()
		})
	}
}

func TestNoPartOfTheRemotesCommitsIsLostToAReplacedWorkspace(t *testing.T) {
	const (
		commit    = "; git add -A; git commit -qm theirs"
		clone     = "git clone -q --recurse-submodules backup local"
		submodule = "git config --global protocol.file.allow always; git clone -q . ../sub; git submodule -q add $PWD/../sub; git commit -qm sub; "
	)
	for name, row := range map[string]struct{ mine, theirs, replace string }{
		"they hold my edits":      {"put b 2 mine; echo mine >file", "put a 8 theirs" + commit, clone},
		"a backup has my edit":    {"put a 2 mine; put ../backup/a 2 mine", "put a 8 theirs" + commit, "cp -a backup local"},
		"the clone has the first": {"true", "put a 8 theirs" + commit + "; put b 8 theirs" + commit, "git clone -q old local; git -C local reset -q --hard HEAD~"},
		"they are in a submodule": {
			submodule + "rm -rf ../backup; cp -a . ../backup",
			"cd sub; put a 8 theirs" + commit + "; cd .." + commit, clone,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"cp -a . ../backup; "+row.mine)
			head := w.there(row.theirs + "; git rev-parse HEAD")
			w.Sow(0, "pull")
			theirs := w.Remote.Files()
			w.above("mv local old; " + row.replace)
			w.Sow(0, "pull")
			w.Sow(0, "push")
			w.Remote.Is(theirs)
			w.inStep()
			for _, side := range []func(string) string{w.here, w.there} {
				side(`test -z "$(git status --porcelain)"; test $(git rev-parse HEAD) = ` + head)
			}
		})
	}
}

func TestACommitThatANewerCloneLacksIsNamedAndKept(t *testing.T) {
	w := seeded(t, project+"git clone -q . ../fresh")
	backup := "refs/sow/backup/" + strings.TrimSpace(w.there("put a 8 theirs; git commit -qam theirs; git rev-parse HEAD"))
	w.Sow(0, "pull")
	w.above("rm -rf local; mv fresh local; cd local; put b 2 newer; git commit -qam newer")
	w.Sow(0, "push").Says(backup)
	w.there("git show " + backup + ":a | grep -q theirs")
}

func TestInTheSameWorkspaceIMayRemoveTheRemotesWork(t *testing.T) {
	w := seeded(t, project+"cp -p a ../a.orig")
	w.there(agentsWork)
	w.Sow(0, "pull")
	w.here("mv ../a.orig a; rm -r new")
	w.Sow(0, "push")
	w.inStep()
}

func TestAPullLandsInTheWorkspaceThatIsThereNow(t *testing.T) {
	w := seeded(t, project)
	w.Sow(0, "exec", "--pull", "--", "sh", "-c", "echo theirs >file; cd '"+w.Dir+"'; mv local old; cp -r old local")
	w.here("grep -q theirs file; test ! -e ../old/file")
	w.Sow(0, "push")
	w.inStep()
}

func TestAnOpenLinkFollowsItsPath(t *testing.T) {
	w := seeded(t, "echo 1 >a")
	l, err := seed.Open(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State})
	e2e.Must(t, err)
	defer l.Close()
	w.there("echo theirs >new")
	_, err = pullback.Pull(t.Context(), l, pullback.Options{})
	e2e.Must(t, err)
	w.above("mv local old")
	if _, err := seed.Push(t.Context(), l, seed.Options{}); err == nil || !strings.Contains(err.Error(), "moved or removed") {
		t.Fatalf("a push from a workspace that is gone: %v", err)
	}
	w.above("mkdir local; echo 2 >local/a")
	_, err = seed.Push(t.Context(), l, seed.Options{})
	e2e.Must(t, err)
	w.Remote.Is(e2e.Files{"a": "2\n", "new": "theirs\n"})
}

func TestEditValidatesWhatItsCallbackSets(t *testing.T) {
	w := seeded(t, "echo 1 >a")
	w.here("echo dummy >token.txt")
	edit := func(change func(*seed.Settings)) error {
		_, err := seed.Edit(context.Background(), seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State}, false, change)
		return err
	}
	for name, change := range map[string]func(*seed.Settings){
		"access":         func(s *seed.Settings) { s.Access = "readonly" },
		"history":        func(s *seed.Settings) { s.History = "some" },
		"missing secret": func(s *seed.Settings) { s.Secrets = []seed.Secret{{Local: "nothing"}} },
		"secret in .git": func(s *seed.Settings) { s.Secrets = []seed.Secret{{Local: "token.txt", Remote: ".git/config"}} },
	} {
		if edit(change) == nil {
			t.Errorf("a bad %s was stored", name)
		}
	}
	e2e.Must(t, edit(func(s *seed.Settings) { s.Secrets = []seed.Secret{{Local: "token.txt", Remote: "run/token"}} }))
	w.Sow(0, "push")
	w.Remote.Is(e2e.Files{"a": "1\n", "run/token": "dummy\n"})
	w.here("rm token.txt")
	e2e.Must(t, edit(func(s *seed.Settings) { s.Exclude = []string{"*.log"} }))
}

// pulledOnce returns a link with a pattern, a secret and a pull to undo.
func pulledOnce(t *testing.T) world {
	w := seeded(t, "echo 1 >a; mkdir d; echo 1 >d/b; echo dummy >token", "--exclude", "*.log", "--secret", "token")
	w.there("echo 2 >a")
	w.Sow(0, "pull")
	return w
}

func (w world) keptItsLink() {
	w.Helper()
	w.here("echo 1 >x.log; echo changed >token; cd d; sow push; sow undo")
	w.here("test $(cat a) = 1")
	w.there("test ! -e x.log; grep -q changed token")
}

func TestARenamedWorkspaceKeepsItsLinks(t *testing.T) {
	w := pulledOnce(t)
	if strings.TrimSpace(w.here("stat -c %W . 2>/dev/null || echo 1")) == "0" {
		t.Skip("this disk keeps no times of birth")
	}
	w.above("mv local renamed")
	w.Local.Root = w.Dir + "/renamed"
	w.keptItsLink()
}

func TestAWorkspaceThatWasPutAsideDoesNotTakeTheLinksAlong(t *testing.T) {
	w := pulledOnce(t)
	w.above("mv local old; cp -r old local")
	e2e.Run(t, w.Command("-C", w.Dir+"/old", "status")).Exits(2).Says("sow link move " + w.Local.Root)
	w.keptItsLink()
}

func TestLinkMove(t *testing.T) {
	w := pulledOnce(t)
	old := w.Local.Root
	w.above("cp -r local copy; rm -r local")
	w.Local.Root = w.Dir + "/copy"
	w.Sow(2, "push").Says("sow link move")
	w.Sow(2, "link", "move", w.Dir+"/never").Says("no links")
	w.Sow(0, "link", "move", old, "--dry-run").Says("Would move")
	w.Sow(2, "push")
	w.Sow(0, "link", "move", "../local").Says("box")
	w.keptItsLink()

	e2e.Must(t, os.Mkdir(old, 0o755))
	w.Sow(0, "seed", old, w.Dir+"/second")
	w.Sow(4, "link", "move", old).Says("has links")
}
