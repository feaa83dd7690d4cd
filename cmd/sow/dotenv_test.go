package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDotenvValues(t *testing.T) {
	for text, want := range map[string][]string{
		"":                              nil,
		"# only\n\n \t\n":               nil,
		`A="say \"hi\""`:                {`A=say "hi"`},
		`A="'inner'"`:                   {"A='inner'"},
		"A= # comment\nB=\nC=1":         {"A=", "B=", "C=1"},
		"A=1 # one # two":               {"A=1"},
		"A=#fff\nB=x#y":                 {"A=#fff", "B=x#y"},
		`A="a\tb\nc\\n\$"`:              {"A=a\tb\nc\\n$"},
		`A="ends\\"`:                    {`A=ends\`},
		`A='C:\temp\' # comment`:        {`A=C:\temp\`},
		`A=C:\new "x" it's`:             {`A=C:\new "x" it's`},
		"A=1\rB=2\r# c\rC='x\ry'\r":     {"A=1", "B=2", "C=x\ny"},
		"export A=\"x\r\n# y\"\r\nB=2":  {"A=x\n# y", "B=2"},
		"  export\tA = ' x ' \nB = y z": {"A= x ", "B=y z"},
		"export=1\nexported=2":          {"export=1", "exported=2"},
		"A=$B${C}$(d)=e":                {"A=$B${C}$(d)=e"},
		"a.b-c=\xff\xa0":                {"a.b-c=\xff\xa0"},
	} {
		if got, err := parseDotenv(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestDotenvErrorsNameTheLineAndQuoteNothing(t *testing.T) {
	for text, want := range map[string]error{
		"hunter2":          errNoAssignment,
		"=hunter2":         errNoAssignment,
		"A B=hunter2":      errNoAssignment,
		"A: hunter2":       errNoAssignment,
		"A=\"hunter2\nB=1": errOpenQuote,
		`A="hunter2\"`:     errOpenQuote,
		`A="hunter2\`:      errOpenQuote,
		`A='it's hunter2'`: errAfterQuote,
		`A="hunter"#2`:     errAfterQuote,
		`A="C:\hunter2"`:   errUnknownEscape,
		"A=hunter2\x00":    errNUL,
	} {
		_, err := parseDotenv("OK='two\r\nlines'\r" + text)
		if !errors.Is(err, want) || err.Error() != fmt.Sprint("line 3 ", want) {
			t.Errorf("%q gives %v; want line 3 %v", text, err, want)
		}
	}
}

// Any text is a value that survives quoting. As a file, it is read alike with any line ends, or refused in fixed words.
func FuzzDotenv(f *testing.F) {
	for _, text := range []string{`A="say \"hi\""`, "A= # c\rB='x\ny'", "export A=\"a\\tb\" #\r\n", `A="\`} {
		f.Add(text)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	refusal := regexp.MustCompile(fmt.Sprintf(`^line \d+ (%v|%v|%v|%v|%v)$`, errNoAssignment, errOpenQuote, errAfterQuote, errUnknownEscape, errNUL))
	f.Fuzz(func(t *testing.T, text string) {
		pairs, err := parseDotenv(text)
		if err != nil && !refusal.MatchString(err.Error()) {
			t.Fatalf("the error is %q", err)
		}
		for _, end := range []string{"\r", "\r\n"} {
			again, _ := parseDotenv(strings.ReplaceAll(lineEnds.Replace(text), "\n", end))
			if !slices.Equal(again, pairs) {
				t.Fatalf("line ends of %q give %q, not %q", end, again, pairs)
			}
		}
		value := strings.ReplaceAll(text, "\x00", "")
		pairs, err = parseDotenv(`A="` + escape.Replace(value) + "\" # comment\nB=1")
		if !slices.Equal(pairs, []string{"A=" + value, "B=1"}) {
			t.Fatalf("%q comes back as %q, %v", value, pairs, err)
		}
	})
}
