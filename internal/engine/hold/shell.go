package hold

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// afterWords matches the word that follows the given ones in a shell command.
func afterWords(words string) func() *regexp.Regexp {
	const word = `((?:"[^"]*"|'[^']*'|\$\([^)]*\)|` + "`[^`]*`" + `)?(?:\\.|[^\s;&|()'"])*)`
	return lazyRegexp(words + word)
}

const options = `(?:\s+-\S+)*\s+`

var (
	// directories finds where a command goes to, or looks for programs.
	directories = afterWords(`(?:\b(?:cd|pushd)` + options + `|\s(?:-C|--chdir|--directory|--cwd)[ =]+|PATH=)`)
	// modules finds what Python is to run by its dotted name.
	modules = afterWords(`(?:python|pypy|\brun\b)[^;&|]*?\s-[A-Za-z]*m\s*`)
)

// launchers are the programs that complete the path which they are given. An empty ending runs a whole directory.
var launchers = []struct {
	operands func() *regexp.Regexp
	endings  []string
}{
	{afterWords(`\bpython[\d.]*` + options), []string{"/__main__.py"}},
	{afterWords(`\b(?:node|bun|tsx|ts-node)` + options), []string{".js", ".ts", "/index.js", "/index.ts"}},
	{afterWords(`\b(?:go run|run-parts)` + options), []string{""}},
}

// guardCommand holds the files that a shell command, started in the absolute directory top, may run.
// A directory that it only names is passed over: it is what the command works on, as in `eslint src`.
func (p *Policy) guardCommand(top, command, reason string) {
	if command == "" {
		return
	}
	command = plainHome.Replace(command)
	for _, abs := range p.commandPaths(top, command, commandWords(command), mayBeFile) {
		p.guard(abs, reason)
	}
}

// commandPaths returns what a command runs by implication, and those places of its words for which mayRun holds.
func (p *Policy) commandPaths(top, command string, words []string, mayRun func(abs, word string) bool) (paths []string) {
	dirs, implied := p.commandDirs(top, command), impliedPaths(command)
	for _, dir := range dirs {
		for _, word := range words {
			for _, abs := range places(dir, word) {
				if !slices.Contains(dirs, abs) && mayRun(abs, word) {
					paths = append(paths, abs)
				}
			}
		}
		for _, word := range implied {
			paths = append(paths, places(dir, word)...)
		}
	}
	return paths
}

// mayBeFile reports whether a word names a file at abs. One that is not there yet may be the one that arrives.
func mayBeFile(abs, word string) bool {
	if info, err := os.Stat(abs); err == nil {
		return !info.IsDir()
	}
	return strings.ContainsAny(word, "/.")
}

var plainHome = strings.NewReplacer(`"${HOME}"`, "~", `"$HOME"`, "~", "${HOME}", "~", "$HOME/", "~/")

// commandDirs returns the directories in which a command may look for a file.
// One that it has left still counts, since a cd can fail, or end with its subshell.
func (p *Policy) commandDirs(top, command string) []string {
	dirs := []string{top}
	for _, list := range operands(directories(), command) {
		last := dirs[len(dirs)-1]
		for word := range strings.SplitSeq(list, ":") {
			dirs = slices.Concat(dirs, places(top, word), places(last, word))
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if _, inside := below(p.root, resolve(top, dir)); inside {
			dirs = append(dirs, resolve(top, dir))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// places returns the absolute paths that a word may stand for in dir.
func places(dir, word string) []string {
	// What stands before the slash may be a variable or a command that gives dir.
	first, rest, nested := strings.Cut(word, "/")
	switch {
	case !nested:
	case first == "":
		return []string{path.Join(dir, word), path.Clean(word)}
	case first == "~":
		return []string{resolve(dir, word)}
	case first[0] == '$' || first[0] == '`':
		return []string{path.Join(dir, rest)}
	}
	return []string{path.Join(dir, word)}
}

// impliedPaths returns what a command runs without spelling it out.
func impliedPaths(command string) (paths []string) {
	for _, launcher := range launchers {
		for _, operand := range operands(launcher.operands(), command) {
			for _, ending := range launcher.endings {
				paths = append(paths, operand+ending)
			}
		}
	}
	for _, module := range operands(modules(), command) {
		// Python imports each package on the way.
		name := "."
		for part := range strings.SplitSeq(module, ".") {
			name += "/" + part
			paths = append(paths, name+".py", name+"/__init__.py")
		}
		paths = append(paths, name+"/__main__.py")
	}
	return paths
}

var unquote = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// operands returns the words that a pattern of afterWords finds in a command.
func operands(pattern *regexp.Regexp, command string) (words []string) {
	for _, match := range pattern.FindAllStringSubmatch(command, -1) {
		if word := unquote.Replace(match[1]); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// commandWords returns what may be paths in a shell command: the words between its operators, and each quoted text whole.
func commandWords(command string) []string {
	const space = "\x00"
	words := strings.FieldsFunc(strings.ReplaceAll(command, `\ `, space), func(r rune) bool {
		return strings.ContainsRune(" \t\n;&|<>(){}`'\"=:,!", r)
	})
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, space, " ")
	}
	for _, mark := range []string{`"`, `'`} {
		for i, text := range strings.Split(command, mark) {
			if i%2 == 1 && text != "" {
				words = append(words, text)
			}
		}
	}
	return words
}
