package quote_test

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/testenv"
)

var awkward = []string{
	"", "plain/path-1.txt", "two words", "it's", `"quoted"`, `back\slash\n`, "new\nline", "tab\t1", "-rf", "~", "a=b", "#", "*", "{a,b}", "!!",
	"$(echo ran)`echo ran`$HOME", "\x1b[31m\x1b]0;title\a", "\r", "\x7f", "\u009b", "\xff'\\7", "\u202eevil", "\U000e0001", "é日本",
}

func TestShellsReadEachWordBack(t *testing.T) {
	for shell, word := range map[string]func(string) string{"sh": quote.Shell, "bash": quote.Word} {
		script := `printf '%s\0'`
		for _, s := range awkward {
			script += " " + word(s)
		}
		out, err := exec.Command(testenv.Need(t, shell), "-c", script).Output()
		if want := strings.Join(awkward, "\x00") + "\x00"; err != nil || string(out) != want {
			t.Errorf("%s read %q, %v", shell, out, err)
		}
	}
}

func TestWhatIsHarmlessStaysReadable(t *testing.T) {
	for _, c := range [][2]string{
		{quote.Shell("host:a/b-1.txt"), "host:a/b-1.txt"},
		{quote.Word("é 日本"), "'é 日本'"},
		{quote.Word("a\nb"), `$'a\012b'`},
		{quote.Operand("-rf"), "./-rf"},
		{quote.Name(`it's "é"`), `it's "é"`},
		{quote.Name("a\nb\xff"), `"a\nb\xff"`},
		{quote.Text("a\n\tb\x1b[0m\r"), "a\n\tb\\x1b[0m\\r"},
		{quote.JSON("\"é\u202e\"\n"), "\"é\\u202e\"\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("%q, want %q", c[0], c[1])
		}
	}
}

func FuzzNothingSteersATerminal(f *testing.F) {
	for _, s := range awkward {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		encoded, _ := json.Marshal(s)
		name, escaped := quote.Name(s), quote.JSON(string(encoded))
		for _, line := range []string{name, escaped, quote.Word(s), strings.NewReplacer("\n", "", "\t", "").Replace(quote.Text(s))} {
			if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsGraphic(r) }) {
				t.Errorf("%q is not printable", line)
			}
		}
		if strings.HasPrefix(name, `"`) {
			name, _ = strconv.Unquote(name)
		}
		var decoded string
		if err := json.Unmarshal([]byte(escaped), &decoded); err != nil || name != s || utf8.ValidString(s) && decoded != s {
			t.Errorf("%q comes back as %q, and from JSON as %q, %v", s, name, decoded, err)
		}
	})
}
