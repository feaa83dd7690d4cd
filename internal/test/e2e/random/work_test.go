package random

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// side is a working tree, and the person or agent who works in it.
type side struct {
	*world
	name, root string
}

var paths = []string{"a", "a", "b", "d/c", "d/e", "n", "d/m", "x/y"}

// act does one random thing. Many fail, as they do for people: there is nothing to stash, or git is busy.
func (s *side) act() {
	pick(s.random, []func(){
		s.edit, s.edit, s.edit, s.edit, s.edit, s.edit, s.appendLine, s.appendLine,
		s.move, s.delete, s.stage, s.stash, s.reset, s.commit, s.commit, s.switchBranch,
	})()
}

func (s *side) path(name string) string { return filepath.Join(s.root, name) }

// git runs git as a user would, and returns its output and whether it succeeded.
func (s *side) git(args ...string) (string, bool) {
	cmd := exec.Command("git", args...)
	cmd.Dir = s.root
	out, err := cmd.Output()
	return string(out), err == nil
}

func (s *side) run(line string) bool {
	_, ok := s.git(strings.Fields(line)...)
	s.record("%s: git %s: %v", s.name, line, ok)
	return ok
}

// edit puts a new tag into a file, as a line of its own or in place of one, and saves as an editor does.
func (s *side) edit() {
	name, tag := pick(s.random, paths), s.newTag()
	old, _ := os.ReadFile(s.path(name))
	lines := slices.Collect(strings.Lines(string(old)))
	at := s.random.IntN(len(lines) + 1)
	end := min(at+s.random.IntN(2), len(lines))
	s.tags.release(s, strings.Join(lines[at:end], ""))
	s.record("%s: %s line %d: %q -> %s", s.name, name, at, lines[at:end], tag)
	draft := s.root + "-draft"
	_ = os.MkdirAll(filepath.Dir(s.path(name)), 0o755)
	if os.WriteFile(draft, []byte(strings.Join(slices.Replace(lines, at, end, tag+"\n"), "")), 0o644) == nil && os.Rename(draft, s.path(name)) == nil {
		s.tags[tag] = s
	}
}

// appendLine adds a new tag to a file in place, as a log or `>>` does.
func (s *side) appendLine() {
	name, tag := pick(s.random, paths), s.newTag()
	s.record("%s: %s >> %s", s.name, tag, name)
	file, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	if _, err := fmt.Fprintln(file, tag); err == nil {
		s.tags[tag] = s
	}
}

// move renames a file or a directory. What it replaces is removed.
func (s *side) move() {
	from, to := pick(s.random, []string{"a", "b", "n", "d/c", "d", "x"}), pick(s.random, []string{"n", "d/m", "x", "d", "z"})
	s.removing(func() { s.record("%s: mv %s %s: %v", s.name, from, to, os.Rename(s.path(from), s.path(to))) })
}

func (s *side) delete() {
	name := pick(s.random, append([]string{"d", "x"}, paths...))
	s.removing(func() { s.record("%s: rm -r %s: %v", s.name, name, os.RemoveAll(s.path(name))) })
}

// stage adds everything, the secret included.
func (s *side) stage() { s.run("add -A") }

// commit commits everything but the secret, since one that is committed may travel.
func (s *side) commit() {
	if s.run("add -A") && (s != s.local || s.run("rm -q --cached --ignore-unmatch -f "+secretFile)) {
		s.run("commit -q --allow-empty -m work")
	}
}

func (s *side) stash() {
	if s.run(pick(s.random, []string{"stash -q", "stash -q -u"})) && s.random.IntN(2) == 0 {
		s.run("stash pop -q")
	}
}

func (s *side) reset() {
	line := pick(s.random, []string{"reset -q --hard", "reset -q --hard", "checkout -q .", "clean -fdq", "reset -q --hard HEAD~"})
	s.removing(func() { s.run(line) })
}

func (s *side) switchBranch() {
	s.run(pick(s.random, []string{"switch -q -c " + s.name + "-work", "switch -q main"}))
}

func (s *side) writeSecret() {
	if err := os.WriteFile(s.path(secretFile), []byte("TOKEN="+secret+"\n"), 0o600); err != nil {
		s.Fatal(err)
	}
}
