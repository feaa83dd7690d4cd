package hold

import (
	"os"
	"path"
	"slices"
	"strings"
)

const substitution = `\$\(([^)]*)\)|` + "`([^`]*)`"

var (
	substitutions = lazyRegexp(substitution)
	// tokens finds a shell's words and operators, but for <, whose file counts as an operand.
	tokens = lazyRegexp(`(?:"(?:\\.|[^"])*"|'[^']*'|` + substitution + `|\\.|[^\s;&|()<>'"])+|[;&|()\n>]`)
	// evaluates matches a command that runs the output of another, which may be any file that it names.
	evaluates = lazyRegexp(`\beval\b|\|\s*(?:ba|da|z)?sh\b`)
	// runners matches the words after which a program or a script follows.
	runners = lazyRegexp(`^(?:[;&|({!\n]|if|then|elif|else|do|while|until` +
		`|command|env|nice|nohup|sudo|time|timeout|xargs|npx|run|foreach|-x|-{0,2}exec|-execdir` +
		`|source|(?:a|ba|da|k|z|c|tc|fi|pw|tcl)?sh|(?:python|pypy|perl|ruby|php|lua)[\d.]*|node|deno|bun|tsx|ts-node` +
		`|[gm]?awk|g?make|java|groovy|swift|julia|elixir|Rscript|osascript|expect)$`)
	// preambles matches the shell's dot, an assignment, an option, and a number or a time.
	preambles = lazyRegexp(`^(?:\.$|\w+=|-|\d+[smh]?$)`)
)

// guardAlias is guardCommand for only what the command itself runs.
// Aliases apply in every repository, and many name files that they only read or write.
func (p *Policy) guardAlias(top, command, reason string) {
	command = plainHome.Replace(strings.TrimPrefix(command, "!"))
	words, programs := commandWords(command), programWords(command)
	if evaluates().MatchString(command) {
		programs = append(programs, words...)
	}
	mayRun := func(abs, word string) bool {
		return isExecutable(abs) || slices.Contains(programs, word) && mayBeFile(abs, word)
	}
	for _, abs := range p.commandPaths(top, command, slices.Concat(words, programs), mayRun) {
		if _, holdsRepository := below(abs, top); !holdsRepository {
			p.guard(abs, reason)
		}
	}
}

func isExecutable(abs string) bool {
	info, err := os.Stat(abs)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// programWords returns the words of a shell command that stand where a program or a script does.
func programWords(command string) (words []string) {
	for _, match := range substitutions().FindAllStringSubmatch(command, -1) {
		words = append(words, programWords(match[1]+match[2])...)
	}
	due, previous := true, ""
	for _, token := range tokens().FindAllString(command, -1) {
		word := unquote.Replace(token)
		if due && word != "" {
			words = append(words, word)
		}
		// What is quoted may be a command of its own, as after sh -c.
		if due && (token[0] == '"' || token[0] == '\'') {
			words = append(words, programWords(token[1:len(token)-1])...)
		}
		due = runners().MatchString(path.Base(word)) || due && precedesProgram(previous, word)
		previous = word
	}
	return words
}

// precedesProgram reports a word that leaves the program still to come. That may be an option's value.
func precedesProgram(previous, word string) bool {
	takesProgram := slices.Contains([]string{"-c", "-e", "-f", "-m"}, previous)
	mayBeValue := strings.HasPrefix(previous, "-") && !takesProgram && word != ">"
	return mayBeValue || preambles().MatchString(word)
}
