package random

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// converge pulls and pushes each link until none has anything to carry, and does what sow says wherever it stops.
func (w *world) converge() {
	// Where sow offers several ways, one is drawn at random, and a later draw may take it back.
	const rounds = 64
	w.record("-- converging")
	for range rounds {
		settled := true
		for _, r := range w.remotes {
			for _, c := range []command{pull, push} {
				result, err := r.call(c)
				if err != nil || result.Pending() {
					r.follow("sow " + c.name)
					settled = false
					break
				}
				// With one link, a pull and then a push that both go through are all that it takes.
				settled = settled && (len(w.remotes) == 1 || c.name == push.name || len(result.Changes)+len(result.Notes) == 0)
			}
		}
		if settled && !slices.ContainsFunc(w.remotes, (*side).followNote) {
			w.checkAlike()
			return
		}
	}
	w.Fatal("following sow's advice does not bring the sides together")
}

// followNote takes the step that `sow status` offers for a remote at another commit, and reports whether there was one.
func (s *side) followNote() bool {
	if s.head() == s.local.head() {
		return false
	}
	printed, _ := s.shell("sow status")
	line := s.advised(printed)
	if line != "" {
		s.follow(line)
	}
	return line != ""
}

func (s *side) head() string {
	commit, _ := s.git("rev-parse", "HEAD")
	return commit
}

func (w *world) checkAlike() {
	for _, r := range w.remotes {
		if local, remote := w.local.files(), r.files(); !maps.Equal(local, remote) {
			w.Fatalf("sow has nothing left to do, but the files differ (-local +%s):\n%s", r.name, cmp.Diff(local, remote))
		}
		if r.head() != w.local.head() {
			w.Fatalf("sow has nothing left to do, but %s is at another commit", r.name)
		}
	}
}

// shell runs a command line in the workspace, where `sow` is the built command on the link to s.
func (s *side) shell(line string) (printed string, exit int) {
	cmd := exec.Command("sh", "-c", `sow() { command sow --target "$LINK" "$@"; }; `+line)
	cmd.Dir, cmd.Env = s.local.root, append(os.Environ(), "SOW_STATE_DIR="+s.state, "LINK="+s.name)
	out, _ := cmd.CombinedOutput()
	s.record("%s$ %s\n%s(exit %d)", s.name, line, out, cmd.ProcessState.ExitCode())
	return string(out), cmd.ProcessState.ExitCode()
}

// follow runs a command of sow's, and follows the advice that it prints, and then that of the advised commands.
func (s *side) follow(line string) {
	const patience = 4
	for range patience {
		printed, exit := s.shell(line)
		if exit == 0 {
			return
		}
		if line = s.advised(printed); line == "" {
			return
		}
	}
}

var (
	backquoted = regexp.MustCompile("`([^`]+)`")
	// A step comes after the list of paths that it is about, if there is one.
	step   = regexp.MustCompile(`(?m)((?:^  \S+(?: \(.*\))?\n)*)^ *next: (.*)$`)
	listed = regexp.MustCompile(`(?m)^  (\S+)`)
	// These only look, or are the command to run afterwards.
	noStep = regexp.MustCompile(`^sow (diff|status|log|push$|pull$)|git (status|log|diff)`)
)

// advised reads sow's output as a person would, and returns one of the commands that it offers.
func (s *side) advised(printed string) string {
	if strings.Contains(printed, "unresolved conflicts") || strings.Contains(printed, "is unfinished") {
		s.finishGit()
		return ""
	}
	var offered []string
	for _, match := range step.FindAllStringSubmatch(printed, -1) {
		var paths []string
		for _, path := range listed.FindAllStringSubmatch(match[1], -1) {
			paths = append(paths, path[1])
		}
		for _, quoted := range backquoted.FindAllStringSubmatch(match[2], -1) {
			offered = append(offered, spelledOut(quoted[1], paths)...)
		}
		if offered = slices.DeleteFunc(offered, noStep.MatchString); len(offered) > 0 {
			return pick(s.random, offered)
		}
	}
	return ""
}

// spelledOut returns the commands that a printed one stands for, or none if it needs paths that are not given.
func spelledOut(command string, paths []string) []string {
	if command == "sow resolve" || strings.Contains(command, "PATH") && len(paths) == 0 {
		return nil
	}
	commands := []string{""}
	for word := range strings.FieldsSeq(strings.NewReplacer("PATH", strings.Join(paths, " "), "NAME", "review").Replace(command)) {
		choices := []string{word}
		if strings.HasPrefix(word, "--") {
			choices = strings.Split(word, "|")
		}
		var longer []string
		for _, start := range commands {
			for _, choice := range choices {
				longer = append(longer, strings.TrimSpace(start+" "+choice))
			}
		}
		commands = longer
	}
	return commands
}

// finishGit ends an unfinished merge as the laziest user would: by committing both sides' lines, markers and all.
func (s *side) finishGit() {
	for _, busy := range []*side{s.local, s} {
		unmerged, _ := busy.git("ls-files", "--unmerged")
		if _, err := os.Stat(busy.path(".git/MERGE_HEAD")); err == nil || unmerged != "" {
			busy.commit()
		}
	}
}
