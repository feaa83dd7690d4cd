package scenarios_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/manifest"
)

var awkward = []string{"two words ", `it's "quoted"`, `"`, "new\nline", "-rf", "--help", "$(touch ran)`touch ran`;*x", "\x1b[31mred\x1b]0;title\a", "\xff\xfe", "\u202eevil", `back\slash`, "e\u0301", "\u00e9", strings.Repeat("n", 255)}

// printable fails the test if the output could steer a terminal.
func printable(out e2e.Output) e2e.Output {
	out.Helper()
	text := out.Stdout + out.Stderr
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		out.Fatalf("unprintable output: %q", text)
	}
	return out
}

func TestAwkwardNamesStayText(t *testing.T) {
	t.Parallel()
	versions := func(content string) files {
		all := files{}
		for _, name := range awkward {
			all[name+"/"+name] = content
		}
		return all
	}
	w := e2e.Seeded(t, versions("1"), "--rsh", e2e.ShellRSH)
	w.Remote.Is(versions("1"))
	w.Remote.Write(versions("2"))
	printable(w.Sow(0, "status")).Says(`"new\nline/new\nline"`)
	printable(w.Sow(0, "--json", "status"))
	for _, c := range result(w, 0, "pull").Changes {
		if versions("2")[string(c.Path)] != "2" {
			t.Errorf("JSON names %q", c.Path)
		}
	}
	w.Local.Is(versions("2"))
	w.Local.Write(versions("here"))
	w.Remote.Write(versions("there"))
	printable(w.Sow(3, "push"))
	printable(w.Sow(3, "pull"))
	printable(w.Sow(0, append([]string{"resolve", "--remote", "--"}, awkward...)...))
	w.Local.Is(versions("there"))
	printable(w.Sow(0, "log", "--saved"))
	printable(w.Sow(0, "undo"))
	w.Local.Is(versions("here"))
}

func TestAwkwardWorkspacesAndTargets(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, nil)
	name := strings.Join(awkward[:len(awkward)-1], "")
	w.Local.Root, w.Remote.Root = w.Dir+"/local "+name, w.Dir+"/"+name
	w.Local.Write(files{"a": "1"})
	printable(w.Sow(2, "seed", w.Remote.Root)).Says("control character")
	w.Remote.Root = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(w.Remote.Root, ""), unicode.IsControl), "")
	for _, target := range []string{w.Remote.Root, "host:" + w.Remote.Root} {
		printable(w.Sow(0, "seed", target, "--rsh", e2e.ShellRSH))
		w.Remote.Is(files{"a": "1"})
		if got := result(w, 0, "push").Target; string(got) != target {
			t.Errorf("JSON names the target %q", got)
		}
		printable(w.Sow(0, "link", "list"))
		printable(w.Sow(0, "gc"))

		w.Remote.Remove("")
		_, next, _ := strings.Cut(printable(w.Sow(4, "pull")).Stderr, "with `")
		cmd := w.Command()
		cmd.Path, cmd.Args = testenv.Need(t, "bash"), []string{"bash", "-c", next[:strings.LastIndex(next, "`")]}
		e2e.Run(t, cmd).Exits(0)
		w.Remote.Is(files{"a": "1"})
		w.Sow(0, "link", "forget")
		w.Remote.Remove("")
	}
	w.Local.Is(files{"a": "1"})
	w.Shell(w.Local, `test -z "$(find .. -name ran)"`)
}

func TestBadInputGetsOneMessageAndANextStep(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"file": "1"})
	e2e.Must(t, os.WriteFile(w.Dir+"/plain", nil, 0o644))
	e2e.Must(t, os.Symlink(w.Local.Root, w.Dir+"/alias"))
	for _, c := range []struct {
		exit int
		says string
		args []string
	}{
		{2, "missing", []string{"seed", "missing", w.Remote.Root}},
		{2, "not a directory", []string{"seed", "file", w.Remote.Root}},
		{2, "missing", []string{"-C", "missing", "push"}},
		{2, "ftp", []string{"seed", "ftp://host/path"}},
		{2, "./", []string{"seed", "word"}},
		{2, "target", []string{"seed", ""}},
		{2, "inside", []string{"seed", "./sub"}},
		{2, "inside", []string{"seed", w.Dir}},
		{2, "inside", []string{"seed", w.Dir + "/alias/sub"}},
		{4, "not a directory", []string{"seed", w.Dir + "/plain"}},
		{1, "no-such-program", []string{"seed", "host:ws", "--rsh", "no-such-program"}},
		{1, "denied", []string{"seed", "host:ws", "--rsh", `sh -c 'echo "Permission denied (publickey)." >&2; exit 255'`}},
		{2, "[", []string{"seed", w.Remote.Root, "--exclude", "["}},
		{2, "a/b", []string{"seed", w.Remote.Root, "--name", "a/b"}},
		{2, "missing.toml", []string{"seed", w.Remote.Root, "--config", "missing.toml"}},
		{2, "sow seed", []string{"push"}},
		{2, "sow seed", []string{"undo"}},
	} {
		out := e2e.Run(t, w.Command(c.args...))
		message, next, _ := strings.Cut(out.Stderr, "\n  next: ")
		if out.Exit != c.exit || out.Stdout != "" || strings.Count(message, "sow: ") != 1 || next == "" || !strings.Contains(out.Stderr, c.says) {
			t.Errorf("sow %q: exit %d, want %d and %q\n%s%s", c.args, out.Exit, c.exit, c.says, out.Stdout, out.Stderr)
		}
		var envelope struct {
			Exit  int
			Error struct{ Code, Next string }
		}
		out = e2e.Run(t, w.Command(append(c.args, "--json")...))
		if err := json.Unmarshal([]byte(out.Stdout), &envelope); err != nil || envelope.Exit != out.Exit || envelope.Error.Code == "" || envelope.Error.Next == "" {
			t.Errorf("sow %q --json: %s%s", c.args, out.Stdout, out.Stderr)
		}
	}
	w.Local.Is(files{"file": "1"})
}

func TestPathPastTheDepthLimitIsNamed(t *testing.T) {
	t.Parallel()
	deepest := strings.Repeat("d/", manifest.MaxDepth-1)
	for _, command := range []string{"push", "pull"} {
		w := e2e.Seeded(t, files{"a": "1"})
		from, to := sides(w, command)
		from.Write(files{deepest + "f": "fits", deepest + "d/f": "too deep"})
		w.Sow(3, command).Says("limit of 256 levels")
		to.Is(files{"a": "1", deepest + "f": "fits"})
		from.Remove(deepest + "d")
		settled(w)
	}
}
