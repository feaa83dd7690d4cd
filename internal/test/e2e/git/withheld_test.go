package git_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

// leaksNothing fails the test if the word DUMMY is in a file or a git object on the remote.
func (w world) leaksNothing() {
	w.Helper()
	w.equal(w.there("grep -rl DUMMY . || true; git cat-file --batch-all-objects --batch | grep -a DUMMY || true"), "")
}

func TestOfASecretOnlyTheCommittedVersionTravels(t *testing.T) {
	for name, hide := range map[string]string{
		"edited":           "true",
		"staged":           "git add conf/.env",
		"skip-worktree":    "git update-index --skip-worktree conf/.env",
		"assume-unchanged": "git update-index --assume-unchanged conf/.env",
	} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, "git init -qb main; commit conf/.env KEY=; commit test.key fixture; echo KEY=DUMMY > conf/.env; "+hide)
			w.seed(0).Says("withheld: conf/.env (")
			w.Remote.Is(e2e.Files{"conf/.env": "KEY=\n", "test.key": "fixture\n"})
			w.equal(w.there("git status --porcelain"), "")
			w.here("echo DUMMY > test.key; commit a 1")
			w.Sow(0, "push")
			w.Sow(0, "pull")
			w.Sow(0, "status").Says("withheld: conf/.env, test.key")
			w.leaksNothing()
			w.equal(w.here("cat conf/.env"), "KEY=DUMMY")
		})
	}
}

func TestAPushNamesTheEditOfASecretThatItWithholds(t *testing.T) {
	w := seeded(t, "git init -qb main; commit .env KEY=; commit test.key fixture; echo DUMMY > untracked.key")
	w.here("echo KEY=DUMMY > .env")
	const note = "until they are committed: .env\n"
	w.Sow(0, "push").Says(note)
	w.Sow(0, "exec", "--", "true").Says(note)
	w.leaksNothing()

	w.Sow(0, "link", "edit", "--secret", ".env")
	if pushed := w.Sow(0, "push"); strings.Contains(pushed.Stdout+pushed.Stderr, note) {
		t.Errorf("a secret that is sent is named as withheld:\n%s", pushed.Stdout)
	}
	w.equal(w.there("cat .env"), "KEY=DUMMY")
}

func TestTheRemoteFollowsTheCommitsOfAWithheldSecret(t *testing.T) {
	w := seeded(t, "git init -qb main; commit .env A=")
	w.here("commit .env B=; commit new/.npmrc registry; echo DUMMY | tee -a .env new/.npmrc")
	w.Sow(0, "push")
	w.Remote.Is(e2e.Files{".env": "B=\n", "new/.npmrc": "registry\n"})
	w.equal(w.there("git status --porcelain; stat -c %a new new/.npmrc"), "755\n644")

	// The remote's edit comes home, and no push takes it back.
	w.there("sed -i '1i THEIRS=' .env")
	if shown := w.Sow(0, "diff").Says("+THEIRS="); strings.Contains(shown.Stdout, "DUMMY") {
		t.Errorf("the diff shows the secret:\n%s", shown.Stdout)
	}
	w.Sow(0, "pull")
	w.equal(w.here("cat .env"), "THEIRS=\nB=\nDUMMY")
	w.here("commit a 1")
	w.Sow(0, "push")
	w.equal(w.there("cat .env"), "THEIRS=\nB=")
	w.leaksNothing()
}

func TestASecretThatIsCheckedOutWithOtherLineEndsTravels(t *testing.T) {
	w := seeded(t, "git init -qb main; commit .gitattributes '*.pem eol=crlf'; commit a.pem fixture; rm a.pem; git checkout -q a.pem")
	w.equal(w.there("cat a.pem"), "fixture\r")
}

func TestTheFlagSendsATrackedSecretAndKeepsTheHistory(t *testing.T) {
	w := seeded(t, "git init -qb main; commit .env KEY=; commit a 1; echo KEY=real > .env", "--secret", ".env")
	w.equal(w.there("cat .env; git show HEAD:.env; git status --porcelain"), "KEY=real\nKEY=")
	w.same("git log --format=%H")
}

func TestEncryptedFilesArriveAsInALockedClone(t *testing.T) {
	testenv.Need(t, "git-crypt")
	w := checkout(t, "git init -qb main; git-crypt init; commit .gitattributes 'vault/** filter=git-crypt'; commit a 1\n"+
		"mkdir vault; echo DUMMY1 | tee vault/a vault/gone; git add vault; git commit -qm vault")
	w.seed(0).Says("withheld: vault/a")
	w.here("echo DUMMY2 > vault/a; git rm -q vault/gone; git commit -qam gone; echo DUMMY > vault/new; echo DUMMY3 > vault/a; git add vault")
	w.Sow(0, "push")
	w.equal(w.there("git status --porcelain; ls vault"), "a")
	w.leaksNothing()
	w.same("git rev-parse HEAD")

	w.there("echo 2 > a; git commit -qam edit")
	w.Sow(0, "pull")
	w.same("git rev-parse HEAD")

	w.there("commit vault/a clear; : > .gitattributes")
	pulled := e2e.Result[link.Result](w.Sow(3, "pull", "--json"))
	if len(pulled.RemoteWithheld) != 1 || pulled.RemoteWithheld[0].Path != "vault/a" || !pulled.RemoteWithheld[0].Committed {
		t.Errorf("left on the remote: %+v", pulled.RemoteWithheld)
	}
	w.Sow(3, "pull", "vault/a")
	e2e.Run(t, w.Command("resolve", "--remote", "vault/a"))
	w.equal(w.here("cat vault/a .gitattributes; git log -1 --format=%s"), "DUMMY3\nvault/** filter=git-crypt\nedit")

	w.Sow(0, "reset", "--yes")
	w.same("git rev-parse HEAD")
	w.equal(w.there("git status --porcelain"), "")
	w.leaksNothing()
}

func TestMergeAttributesAreObeyed(t *testing.T) {
	w := seeded(t, `git init -qb main; printf 'a merge=binary\nb -merge\nc binary\nd merge=ours\n' > .gitattributes
		for f in a b c d e; do seq 20 > $f; done; git add -A; git commit -qm first`)
	w.here("sed -i 's/^2$/local/' ?")
	w.there("sed -i 's/^18$/remote/' ?")
	w.Sow(3, "pull").Says("1 merged")
	w.equal(w.here("grep -l remote ?"), "e")
	w.Sow(1, "resolve", "--merge", "a").Says("attributes")
	w.equal(w.here("grep -l remote ?"), "e")
}

func TestAnIgnoredFileThatTheRemoteCommitsIsNamed(t *testing.T) {
	w := seeded(t, "git init -qb main; commit .gitignore dist")
	w.there("commit dist/app.js built")
	const named = "dist/app.js (6 B, committed there; ignored by .gitignore:1: dist)"
	w.Sow(0, "status").Says(named)
	w.Sow(0, "diff").Says(named)
	w.Sow(3, "pull").Says(named, "`sow pull PATH`")
	w.Sow(0, "pull", "dist/app.js")
	if out := w.Sow(0, "pull"); strings.Contains(out.Stdout, "app.js") {
		t.Errorf("still named:\n%s", out.Stdout)
	}
	w.same("git rev-parse HEAD")
}

func TestAWorktreeInTheWorkspaceStaysWhereItIs(t *testing.T) {
	w := seeded(t, "git init -qb main; commit a 1; git worktree add -q trees/mine; echo wip > trees/mine/a")
	w.there("test ! -e trees/mine; git worktree add -q trees/theirs; echo 2 > a")
	w.Sow(0, "pull")
	w.Sow(2, "pull", "trees/mine")
	w.Sow(0, "push", "--all")
	w.equal(w.here("ls trees; cat a trees/mine/a"), "mine\n2\nwip")
	w.equal(w.there("ls trees"), "theirs")
}

func TestAFilterIsKnownToEncryptByItsEffect(t *testing.T) {
	const flipHighBit = `LC_ALL=C tr '\000-\377' '\200-\377\000-\177'`
	for name, c := range map[string]struct {
		clean    string
		encrypts bool
	}{
		"binary":     {flipHighBit, true},
		"encoded":    {flipHighBit + " | base64", true},
		"known mark": {"echo '$ANSIBLE_VAULT;1.1'; cksum", true},
		"formatter":  {"tr a-z A-Z", false},
		"compressor": {"gzip -n", false},
		"pointer":    {"git hash-object --stdin", false},
	} {
		t.Run(name, func(t *testing.T) {
			const text = "the password is DUMMY"
			w := checkout(t, "git init -qb main; commit .gitattributes 'p/** filter=box'; git config filter.box.clean ../clean")
			e2e.Tree{TB: t, Root: w.Dir}.Write(e2e.Files{"clean*": "#!/bin/sh\n" + c.clean + "\n"})
			w.here("mkdir p; echo '" + text + "' | tee p/a > p/new; git add p/a; git commit -qm private")
			out := w.seed(0)
			if !c.encrypts {
				w.Remote.Is(w.Local.Files())
				return
			}
			out.Says("withheld: p/a, p/new")
			w.leaksNothing()
			w.there("commit p/a 'in the clear'")
			w.Sow(3, "pull")
			w.equal(w.here("cat p/a; git rev-list --count HEAD"), text+"\n2")
		})
	}
}
