package remote_test

import (
	"encoding/base64"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
)

// sleeper prints the id of a child, and waits for it.
const sleeper = `sleep 300 & echo $!; wait`

func awaitEnd(w *e2e.World, pid string) {
	w.Helper()
	eventually(w, "the remote process has ended", func() bool {
		stat := e2e.Run(w, w.Command("exec", "--no-push", "cat", "/proc/"+pid+"/stat"))
		return stat.Exit == 1 || strings.Contains(stat.Stdout, ") Z ")
	})
}

func TestEveryTransport(t *testing.T) {
	onEveryTransport(t, files{"sub/a": "one\n"}, func(t *testing.T, w *e2e.World) {
		args := []string{"", "two words", "$HOME", "`id`", "'\"\\", "*", "a\nb", "--json", "\xff"}
		w.Local.Write(files{"sub/a": "two\n"})
		script := `cat a; printf '[%s]' "$V" "$@"; echo oops >&2; echo made > b; exit 7`
		out := w.Sow(7, append([]string{"exec", "--pull", "--dir", "sub", "--env", "V=$x y", "--", "sh", "-c", script, "sh"}, args...)...).Says("oops")
		equal(t, out.Stdout, "two\n[$x y]["+strings.Join(args, "][")+"]")
		w.Local.Is(files{"sub/a": "two\n", "sub/b": "made\n"})

		large := noise(10 << 20)
		equal(t, feed(w, large, "exec", "cat").Exits(0).Stdout == large, true)
		feed(w, large, "write", "new/dir/large").Exits(0)
		equal(t, w.Sow(0, "read", "new/dir/large").Stdout == large, true)

		w.Local.Write(files{".env": "KEY=1\n"})
		w.Sow(0, "link", "edit", "--secret", ".env")
		equal(t, w.Sow(0, "exec", "sh", "-c", "stat -c %a .env; cat .env").Stdout, "600\nKEY=1\n")

		cat := start(w, "exec", "cat")
		cat.send("ping\n")
		equal(t, cat.line(), "ping")
		w.Local.Write(files{"meanwhile": "x"})
		w.Sow(0, "push").Says("meanwhile")
		e2e.Must(t, cat.input.Close())
		equal(t, cat.exit(), 0)

		// A terminal sends Ctrl-C to the transport's client too.
		sleep := start(w, "exec", "sh", "-c", sleeper)
		pid := sleep.line()
		e2e.Must(t, syscall.Kill(-sleep.Process.Pid, syscall.SIGINT))
		equal(t, sleep.exit(), 130)
		awaitEnd(w, pid)

		// On the others, this kill would take the agent along.
		if strings.HasSuffix(t.Name(), "/ssh") || strings.HasSuffix(t.Name(), "/podman") {
			sleep = start(w, "exec", "sh", "-c", sleeper)
			pid = sleep.line()
			e2e.Must(t, syscall.Kill(-sleep.Process.Pid, syscall.SIGKILL))
			sleep.exit()
			awaitEnd(w, pid)
		}

		yes := start(w, "exec", "sh", "-c", `sleep 300 & echo $!; yes`)
		pid = yes.line()
		e2e.Must(t, yes.output.Close())
		equal(t, yes.exit(), 141)
		awaitEnd(w, pid)
	})
}

func TestTimeoutEndsChildrenThatIgnoreTheSignal(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": ""})
	out := w.Sow(124, "exec", "--pull", "--timeout", "2s", "sh", "-c", `trap '' TERM; : > partial; `+sleeper).Says("--timeout")
	awaitEnd(w, strings.TrimSpace(out.Stdout))
	w.Local.Is(files{"a": "", "partial": ""})
}

func TestHangupEndsTheCommand(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": ""})
	sleep := start(w, "exec", "sh", "-c", sleeper)
	pid := sleep.line()
	// Under nohup, sow goes on ignoring the signal.
	hangup := map[bool]syscall.Signal{false: syscall.SIGHUP, true: syscall.SIGTERM}[signal.Ignored(syscall.SIGHUP)]
	e2e.Must(t, sleep.Process.Signal(hangup))
	equal(t, sleep.exit(), 130)
	awaitEnd(w, pid)
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"plain": "x", "bare*": "exit 9\n", "bad.env": "KEY=\"hunter2\n", "token": "SPRITES_TOKEN=hunter2\n"})
	for exit, lines := range map[int][][]string{
		9:   {{"./bare"}},
		126: {{"./plain"}},
		127: {{"no-such-program"}, {""}},
		137: {{"sh", "-c", "kill -9 $$"}},
		125: {
			{}, {"--bogus", "true"}, {"--timeout", "soon", "true"}, {"--timeout", "-1s", "true"}, {"--dir", "plain", "true"}, {"--target", "nope", "true"},
			{"--env", "UNSET_HERE", "true"}, {"--env", "=x", "true"}, {"--env-file", "missing", "true"}, {"--env-file", "bad.env", "true"}, {"--env-file", "token", "true"},
		},
	} {
		for _, line := range lines {
			out := w.Sow(exit, append([]string{"exec"}, line...)...)
			equal(t, out.Stdout, "")
			lacks(t, out.Stderr, "hunter2")
		}
	}
	w.Remote.Remove("")
	w.Sow(125, "exec", "--no-push", "true").Says("missing")
}

func TestRunsOnlyAfterAWholePush(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "base\n"})
	w.Local.Write(files{"a": "ours\n"})
	w.Sow(0, "exec", "-n", "touch", "ran").Says("Would run: touch ran")
	equal(t, w.Sow(0, "exec", "--no-push", "cat", "a").Stdout, "base\n")
	w.Remote.Write(files{"a": "theirs\n"})
	w.Sow(125, "exec", "touch", "ran").Says("was not run")
	w.Remote.Is(files{"a": "theirs\n"})
	w.Sow(3, "exec", "--no-push", "--pull", "true")
}

func TestEnvironment(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": ""})
	w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", `sh -c 'echo "$*" >> "$HOME/argv"; unset PASSED; shift; exec sh -c "$*"' rsh`)
	text := "\ufeffA=hunter2\r\n# comment\r\n\r\nexport B=\"two\r\nlines\"\r\nC='$A #x'\r\nD=pa$$word$A\r\nE=\r\nF=file\r\nG=a=b"
	e2e.Tree{TB: t, Root: w.Dir}.Write(files{"vars": text})
	w.Env = append(w.Env, "PASSED=hunter2")
	out := w.Sow(0, "exec", "--env", "F=flag", "--env-file", "../vars", "--env", "PASSED", "sh", "-c", `printf '%s|' "$A" "$B" "$C" "$D" "${E-unset}" "$F" "$G" "$PASSED"`)
	equal(t, out.Stdout, "hunter2|two\nlines|$A #x|pa$$word$A||flag|a=b|hunter2|")
	equal(t, w.Shell(w.Local, "test -s ../home/argv; grep -rl hunter2 ../home ../state ../remote || true"), "")
}

type stream struct {
	Data, Encoding string
	Truncated      bool
	Size           int
}

func TestJSONHoldsTheOutput(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": ""})
	type outcome struct {
		Exit           int
		Stdout, Stderr stream
	}
	got := e2e.Result[outcome](w.Sow(5, "exec", "--json", "sh", "-c", `yes é | head -c 3000000; printf '\377\0' >&2; exit 5`))
	equal(t, got, outcome{5, stream{strings.Repeat("é\n", 1<<20/3), "utf-8", true, 3000000}, stream{base64.StdEncoding.EncodeToString([]byte("\xff\x00")), "base64", false, 2}})
}

type countingZeros struct{ atomic.Int64 }

func (z *countingZeros) Read(p []byte) (int, error) {
	clear(p)
	z.Add(int64(len(p)))
	return len(p), nil
}

func TestInputWaitsForASlowReader(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": ""})
	cat := start(w, "exec", "cat")
	cat.send("up\n")
	cat.line()
	var zeros countingZeros
	go func() { _, _ = io.Copy(cat.input, &zeros) }()
	const limit = 256 << 20
	var last int64
	eventually(t, "the input stalls", func() bool {
		time.Sleep(500 * time.Millisecond)
		now := zeros.Load()
		stalled := now > 0 && now == last
		last = now
		return stalled || now > limit
	})
	if last > limit {
		t.Fatalf("sow took %d bytes that nobody read", last)
	}
	e2e.Must(t, cat.Process.Signal(os.Interrupt))
	_, _ = io.Copy(io.Discard, cat.output)
	equal(t, cat.exit(), 130)
}

func TestTerminalGetsOnlyTextAndColour(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"log": "\x1b[31mred\x1b]0;title\a\x1b[2J\n"})
	for _, line := range []string{"sow exec cat log", "sow read log"} {
		equal(t, onTerminal(w, line+" 2>/dev/null"), "\x1b[31mred"+`\x1b]0;title\a\x1b[2J`+"\r\n\x1b[0m")
	}
}
