package remote_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/manifest"
)

func TestSecretIsKeptCurrent(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "x", ".env": "one"})
	w.Sow(0, "seed", "-n", ".", w.Remote.Root, "--secret", ".env").Says("added     .env")
	out := w.Sow(0, "seed", ".", w.Remote.Root, "--secret", ".env").Says("sent the secret .env")
	lacks(t, out.Stdout, "withheld")
	lacks(t, out.Stdout, "Ignored")
	equal(t, permOf(t, w.Remote.Path(".env")), 0o600)
	w.Sow(0, "push").Says("Nothing to push")

	w.Local.Write(files{".env": "two"})
	for _, line := range [][]string{{"status"}, {"status", "--local"}, {"push", "-n"}} {
		w.Sow(0, line...).Says("modified  .env")
	}
	equal(t, w.Sow(0, "diff").Stdout, "")
	w.Remote.Is(files{"a": "x", ".env": "one"})
	w.Sow(0, "push").Says("modified  .env")

	for _, mishap := range []string{"rm .env", "printf one > .env", "chmod 644 .env"} {
		w.Shell(w.Remote, mishap)
		w.Sow(0, "pull").Says("Nothing to pull")
		w.Sow(0, "push")
		w.Remote.Is(files{"a": "x", ".env": "two"})
		equal(t, permOf(t, w.Remote.Path(".env")), 0o600)
	}
	w.Local.Remove(".env")
	w.Sow(0, "push").Says("was not sent")
	w.Remote.Is(files{"a": "x", ".env": "two"})
	w.Remote.Remove(".env")
	w.Sow(3, "push").Says("was not sent")
}

func TestDroppingALostSecretAsAdvisedKeepsTheOtherSettings(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "x", ".env": "one", "private": "mine"})
	w.Sow(0, "seed", ".", w.Remote.Root, "--name", "box", "--secret", ".env", "--exclude", "private")
	w.Local.Remove(".env")
	w.Remote.Remove(".env")
	drop := []string{"link", "edit", "box", "--remove", "--secret", w.Local.Path(".env")}
	w.Sow(3, "push").Says("`sow " + strings.Join(drop, " ") + "`")
	w.Sow(0, drop...)
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "x"})
}

func TestRemoteEditOfASecretIsNeitherPulledNorLost(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "x", "key.txt": "one"}, "--secret", "key.txt")
	w.Remote.Write(files{"key.txt": "theirs"})
	w.Sow(0, "push").Says("edited on the remote")
	w.Sow(0, "pull")
	e2e.Run(t, w.Command("pull", "key.txt"))
	lacks(t, w.Sow(0, "diff", "key.txt").Stdout, "theirs")
	w.Local.Is(files{"a": "x", "key.txt": "one"})

	w.Local.Write(files{"key.txt": "two", "a": "y"})
	w.Sow(3, "push", "--yes").Says("sow exec --no-push -- rm -- key.txt")
	w.Remote.Is(files{"a": "y", "key.txt": "theirs"})
	w.Sow(0, "exec", "--no-push", "--", "rm", "--", "key.txt")
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "y", "key.txt": "two"})
}

func TestSecretDestinations(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "x"})
	e2e.Tree{TB: t, Root: w.Dir}.Write(files{"key": "s", "empty": ""})
	w.Sow(0, "seed", ".", w.Remote.Root, "--secret", "../empty", "--secret", "../key:conf/k", "--secret", "../key:~/.tool/k", "--secret", "../key:"+w.Dir+"/etc/k")
	w.Remote.Is(files{"a": "x", "empty": "", "conf/k": "s"})
	equal(t, w.Shell(w.Local, "cd ..; stat -c %a home/.tool home/.tool/k etc/k; cat home/.tool/k etc/k"), "700\n600\n600\nss")
	w.Sow(0, "push").Says("Nothing to push")
	w.Sow(0, "pull")
	equal(t, exists(w.Local.Path("conf/k")) || exists(w.Local.Path("empty")), false)

	w.Remote.Write(files{"way": "-> ../etc"})
	w.Sow(0, "link", "edit", "--secret", "../key:way/other", "--secret", "../key:"+w.Remote.Path("inside"))
	w.Sow(3, "push").Says("way/other cannot be written", "lies in the workspace")
	equal(t, exists(w.Dir+"/etc/other") || exists(w.Remote.Path("inside")), false)
}

func TestSecretDoesNotMoveWithItsDirectory(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"conf/a": "1", "conf/b": "2", "conf/c": "3"})
	e2e.Tree{TB: t, Root: w.Dir}.Write(files{"key": "s"})
	w.Sow(0, "seed", ".", w.Remote.Root, "--secret", "../key:conf/key")
	w.Shell(w.Local, "mv conf etc")
	w.Sow(0, "push")
	w.Remote.Is(files{"etc/a": "1", "etc/b": "2", "etc/c": "3", "conf/key": "s"})
}

func TestWatchKeepsASecretCurrent(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "x", ".env": "one"}, "--secret", ".env")
	start(w, "watch")
	for _, version := range []string{"two", "three"} {
		w.Local.Write(files{".env": version})
		eventually(t, "the secret is "+version, func() bool {
			content, _ := os.ReadFile(w.Remote.Path(".env"))
			return string(content) == version
		})
	}
}

func TestFileThatBecomesASecret(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "x", "key.txt": "placeholder"})
	w.Local.Write(files{"key.txt": "real"})
	w.Sow(0, "link", "edit", "--secret", "key.txt")
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "x", "key.txt": "real"})
	equal(t, permOf(t, w.Remote.Path("key.txt")), 0o600)
}

func TestSecretStaysOutOfStoresPacksAndGit(t *testing.T) {
	t.Parallel()
	const secret = "hunter2 is the password\n"
	for history, staged := range map[string]int{"": 3, "all": 4, "1": 4} {
		w := e2e.New(t, files{"a": "plain\n"})
		w.Shell(w.Local, "git init -q; git add a; git commit -qm one")
		w.Local.Write(files{"key.txt": secret})
		w.Sow(0, "seed", ".", w.Remote.Root, "--secret", "key.txt", "--history", history)
		w.Shell(w.Local, "git add key.txt")
		w.Sow(staged, "push")
		lacks(t, w.Shell(w.Remote, "git add -A; git cat-file --batch-all-objects --batch"), "hunter2")

		w.Shell(w.Local, "git rm -q --cached key.txt")
		w.Shell(w.Remote, "git clean -qfdx; test ! -e key.txt")
		w.Sow(0, "push")
		w.Remote.Is(files{"a": "plain\n", "key.txt": secret})

		w.Sow(0, "pack", "-o", "../seed.tar")
		equal(t, w.Shell(w.Local, "tar tf ../seed.tar | grep -x -e a -e key.txt"), "a\n")
		equal(t, w.Shell(w.Local, "grep -rl hunter2 ../state || true"), "")
		kept := func(content string) (found bool) {
			for dir := range strings.Lines(w.Shell(w.Local, "find "+w.State+" -type d -name store")) {
				found = found || store.Open(strings.TrimSpace(dir)).Has(manifest.Sum([]byte(content)))
			}
			return found
		}
		equal(t, []bool{kept("plain\n"), kept(secret)}, []bool{true, false})
	}
}

func TestCommittedSecretStaysOutOfTheRemotesGit(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "plain\n", "key.txt": "hunter2\n"})
	w.Shell(w.Local, "git init -q; git add .; git commit -qm one")
	w.Sow(4, "seed", ".", w.Dir+"/other", "--secret", "key.txt", "--history", "all", "--name", "other").Says("git tracks the secret")
	w.Sow(0, "link", "forget", "other")
	w.Sow(0, "seed", ".", w.Remote.Root, "--secret", "key.txt")
	w.Remote.Is(w.Local.Files())
	lacks(t, w.Shell(w.Remote, "git add -A; git cat-file --batch-all-objects --batch"), "hunter2")
}

func TestReadOnlyCopyGetsItsSecrets(t *testing.T) {
	t.Parallel()
	host := testenv.SSH(t, "sh")
	w := e2e.New(t, files{"a": "x", ".env": "one"})
	w.Remote.Root = host.Home + "/ws"
	t.Cleanup(func() { _ = os.Chmod(w.Remote.Root, 0o755) })
	w.Sow(0, "seed", ".", host.Alias+":ws", "--rsh", host.RSH, "--access", "ro")
	e2e.Must(t, os.Chmod(w.Remote.Root, 0o555))
	w.Sow(0, "link", "edit", "--secret", ".env:conf/.env", "--secret", ".env")
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "x", ".env": "one", "conf/.env": "one"})
	equal(t, permOf(t, w.Remote.Root), 0o555)
}
