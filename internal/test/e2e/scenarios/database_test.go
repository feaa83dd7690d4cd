package scenarios_test

import (
	"bufio"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

// connection is a sqlite3 that has a tree's app.db open.
type connection struct {
	cmd *exec.Cmd
	in  io.WriteCloser
}

// connect returns once the statements have run.
func connect(tree e2e.Tree, statements string) connection {
	tree.Helper()
	cmd := exec.Command(testenv.Need(tree, "sqlite3"), "-bail", tree.Path("app.db"))
	in, err := cmd.StdinPipe()
	e2e.Must(tree, err)
	out, err := cmd.StdoutPipe()
	e2e.Must(tree, err)
	e2e.Must(tree, cmd.Start())
	c := connection{cmd, in}
	tree.Cleanup(c.close)
	_, err = io.WriteString(in, statements+";\n.print ready\n")
	for line, lines := "", bufio.NewReader(out); err == nil && line != "ready\n"; {
		line, err = lines.ReadString('\n')
	}
	e2e.Must(tree, err)
	return c
}

func (c connection) close() {
	_ = c.in.Close()
	_ = c.cmd.Wait()
}

func (c connection) crash() {
	_ = c.cmd.Process.Kill()
	c.close()
}

func withDatabase(t *testing.T, journalMode string) *e2e.World {
	w := e2e.New(t, files{"other": "1"})
	connect(w.Local, "pragma journal_mode="+journalMode+"; create table t(who); insert into t values('seed')").close()
	w.Sow(0, "seed", w.Remote.Root)
	return w
}

func hasRows(w *e2e.World, tree e2e.Tree, want string) {
	w.Helper()
	if got := strings.Fields(w.Shell(tree, "sqlite3 app.db 'pragma integrity_check; select group_concat(who) from t'")); strings.Join(got, " ") != "ok "+want {
		w.Fatalf("%s has %q, want the rows %s", tree.Root, got, want)
	}
}

func TestADatabaseTravelsOnlyWhileItIsClosed(t *testing.T) {
	t.Parallel()
	busy := causes{"app.db": link.Busy}
	for _, command := range []string{"push", "pull"} {
		for _, mode := range []string{"wal", "delete", "persist"} {
			t.Run(command+" "+mode, func(t *testing.T) {
				if mode != "wal" && runtime.GOOS != "linux" {
					t.Skip("an idle connection holds no lock, and shows only in /proc")
				}
				w := withDatabase(t, mode)
				from, to := sides(w, command)
				writer := connect(from, "pragma journal_mode="+mode+"; insert into t values('new')")
				from.Write(files{"other": "2"})
				leaves(w, 3, busy, command)
				w.Sow(0, "exec", "--", "grep", "2", "other")
				hasRows(w, to, "seed")
				writer.close()

				reader := connect(to, "select * from t")
				leaves(w, 3, busy, command)
				w.Sow(0, "exec", "--", "true")
				reader.close()
				leaves(w, 0, causes{}, command)
				hasRows(w, to, "seed,new")
				settled(w)
			})
		}
	}
}

func TestAJournalNeverMeetsAnotherVersionOfItsDatabase(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			w := withDatabase(t, "wal")
			from, to := sides(w, command)
			connect(from, "insert into t values('sender')").close()
			connect(to, "insert into t values('receiver')").crash()
			leaves(w, 3, causes{"app.db": link.Busy}, "pull")
			w.Sow(3, "push").Says("sqlite3 PATH .tables")
			w.Shell(to, "sqlite3 app.db .tables")
			leaves(w, 3, causes{"app.db": link.Conflict}, command)
			hasRows(w, from, "seed,sender")
			hasRows(w, to, "seed,receiver")
		})
	}
}

func TestANewDatabaseWaitsForAStrayJournal(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"other": "1"})
	connect(w.Remote, "pragma journal_mode=wal; create table t(who)").crash()
	w.Remote.Remove("app.db")
	connect(w.Local, "create table t(who)").close()
	leaves(w, 0, causes{}, "pull")
	leaves(w, 3, causes{"app.db": link.Busy}, "push")
	w.Shell(w.Local, "test ! -e app.db-wal")
}

func TestFilesThatOnlyLookLikeJournalsTravel(t *testing.T) {
	t.Parallel()
	all := files{"trip": noise(1, 4096), "trip-journal": "day one", "my-wal": "", "a-shm": "1", "-wal": ""}
	e2e.Seeded(t, all).Remote.Is(all)
}

func TestADatabaseThatASeedSkipsIsNotDeletedForGit(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	w := e2e.New(t, files{"other": "1", ".gitignore": "app.db-*"})
	connect(w.Local, "pragma journal_mode=wal; create table t(who); insert into t values('committed')").close()
	w.Shell(w.Local, "git init -q; git add -A; git commit -qm one")
	writer := connect(w.Local, "insert into t values('live')")
	leaves(w, 3, causes{"app.db": link.Busy}, "seed", w.Remote.Root)
	hasRows(w, w.Remote, "committed")

	w.Shell(w.Remote, "echo 2 >other; git add -A; git commit -qm two")
	leaves(w, 0, causes{}, "pull")
	w.Shell(w.Local, "git cat-file -e HEAD:app.db && git log -1 --format=%s | grep two")
	writer.close()
	leaves(w, 0, causes{}, "push")
	hasRows(w, w.Remote, "committed,live")
	settled(w)
}

func TestNoAdvicePartsADatabaseFromItsJournal(t *testing.T) {
	t.Parallel()
	refuses := func(w *e2e.World, exit int, args ...string) {
		w.Helper()
		if out := w.Sow(exit, args...).Says("close the program"); strings.Contains(out.Stdout+out.Stderr, "move ") {
			w.Fatalf("sow %q said:\n%s%s", args, out.Stdout, out.Stderr)
		}
	}
	t.Run("carried", func(t *testing.T) {
		w := withDatabase(t, "wal")
		connect(w.Remote, "insert into t values('first')").close()
		w.Sow(0, "pull")
		connect(w.Remote, "insert into t values('second')").close()
		writer := connect(w.Local, "insert into t values('live')")
		refuses(w, 4, "resolve", "--remote", "app.db")
		refuses(w, 3, "restore", "app.db")
		writer.close()
		w.Sow(0, "restore", "app.db")
		hasRows(w, w.Local, "seed")
		w.Sow(0, "undo")
		hasRows(w, w.Local, "seed,first,live")
	})
	t.Run("on the remote", func(t *testing.T) {
		w := e2e.Seeded(t, files{"other": "1"})
		connect(w.Local, "create table t(who)").close()
		connect(w.Remote, "pragma journal_mode=wal; create table t(who)")
		refuses(w, 4, "resolve", "--local", "app.db")
	})
	t.Run("ignored here and committed there", func(t *testing.T) {
		testenv.Need(t, "git")
		w := e2e.New(t, files{".gitignore": "app.db*"})
		w.Shell(w.Local, "git init -q; git add -A; git commit -qm one")
		w.Sow(0, "seed", w.Remote.Root)
		connect(w.Local, "pragma journal_mode=wal; create table t(who)")
		w.Shell(w.Remote, "sqlite3 app.db 'create table t(who)'; git add -f app.db; git commit -qm database")
		refuses(w, 3, "pull")
		refuses(w, 3, "pull", "--merge")
		w.Shell(w.Remote, "git switch -qc other")
		refuses(w, 4, "pull", "--switch")
	})
}
