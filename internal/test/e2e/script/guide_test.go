package script_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

var update = flag.Bool("update", false, "write what the commands print into the guide")

var (
	transcript = regexp.MustCompile("(?s)```console\n.*?```")
	command    = regexp.MustCompile(`(?m)^\$ (.*)\n`)
	// varying matches what differs from run to run: traffic and times.
	varying = regexp.MustCompile(`\([^()]* over the link, [0-9.]+ s\)`)
)

// TestTheGuideIsTrue types the guide's commands into a shell, and compares what they print.
func TestTheGuideIsTrue(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	project, err := filepath.Abs("../../../..")
	e2e.Must(t, err)
	page := filepath.Join(project, "docs", "guide.md")
	guide, err := os.ReadFile(page)
	e2e.Must(t, err)

	w := e2e.New(t, nil)
	home := w.Local
	home.Write(e2e.Files{"shop/": "", "box/": "", "gitconfig": "[user]\nname = Me\nemail = me@example.com\n"})
	const date, separator = "2027-01-01T12:00:00Z", "\x00"
	w.Env = append(w.Env, "BOX_HOME="+home.Path("box"), "GIT_CONFIG_GLOBAL="+home.Path("gitconfig"),
		"GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date, "PATH="+project+"/testdata/guide/bin:"+e2e.BinDir+":"+os.Getenv("PATH"))
	script := "exec 2>&1; cd shop; sh " + quote.Shell(project+"/testdata/guide/project.sh") + "; set +e\n"
	for _, line := range command.FindAllStringSubmatch(string(guide), -1) {
		script += line[1] + "\nprintf '\\0'\n"
	}
	printed := strings.NewReplacer(home.Path("box"), "/home/agent", home.Root, "/home/me").Replace(w.Shell(home, script))
	outputs := strings.Split(printed, separator)

	actual := transcript.ReplaceAllStringFunc(string(guide), func(block string) string {
		text := "```console\n"
		for _, line := range command.FindAllString(block, -1) {
			text, outputs = text+line+outputs[0], outputs[1:]
		}
		return text + "```"
	})
	if *update {
		e2e.Must(t, os.WriteFile(page, []byte(actual), 0o644))
	} else if diff := cmp.Diff(varying.ReplaceAllString(string(guide), ""), varying.ReplaceAllString(actual, "")); diff != "" {
		t.Errorf("the guide is out of date; check the change, then run this test with -update (-guide +real):\n%s", diff)
	}
}
