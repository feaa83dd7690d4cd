package ignore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
)

// Patterns is a list of lines in gitignore syntax, relative to the root. A nil
// *Patterns covers nothing.
type Patterns struct{ root layer }

// Compile refuses a line that could never match, where git would skip it.
// A leading "./" stands for the root.
func Compile(lines []string) (*Patterns, error) {
	root, err := compileOption("pattern", lines)
	if err != nil {
		return nil, err
	}
	return &Patterns{root}, nil
}

// Covers reports whether a slash-separated path or one of its ancestors
// matches. The deepest match decides, so a negated line can take a path back.
func (p *Patterns) Covers(path string, isDir bool) bool {
	if p == nil {
		return false
	}
	covered, path := false, Composed(path)
	for l := p.root; !l.empty(); {
		name, rest, more := strings.Cut(path, "/")
		if r := l.match(newEntry(name, isDir || more)); r != nil {
			covered = !r.negated
		}
		if !more {
			break
		}
		l, path = l.enter(name), rest
	}
	return covered
}

// LeadThrough reports whether some line names a directory on its way to what it matches, as "a/b" names a.
func (p *Patterns) LeadThrough(dir string) bool {
	l := p.root
	for name := range strings.SplitSeq(Composed(dir), "/") {
		l = l.enter(name)
	}
	return slices.ContainsFunc(l.cursors, func(c cursor) bool { return c.step > 0 && !c.rule.negated })
}

// Check refuses a pattern, as a user wrote it, that would not match what it seems to name.
func Check(patterns []string) error {
	for _, pattern := range patterns {
		line := rooted(trimLine(pattern))
		if flaw, next := flawOf(line, ""); isRule(line) && flaw != "" {
			return badPattern(pattern, flaw, next)
		}
	}
	return nil
}

func compileOption(source string, patterns []string) (layer, error) {
	var rules []*rule
	for i, pattern := range patterns {
		line := rooted(trimLine(pattern))
		if !isRule(line) {
			continue
		}
		if matchesNothing(line) {
			return layer{}, badPattern(pattern, "can match nothing", nextForBadPattern)
		}
		if r := ownRule(source, i+1, line); r != nil {
			rules = append(rules, r)
		}
	}
	return layerOf(rules), nil
}

func badPattern(pattern, flaw, next string) error {
	return fault.New(fault.Usage, "bad_pattern", fmt.Sprintf("the pattern %q %s", pattern, flaw), next)
}

const nextForBadPattern = `write it as a .gitignore line for a path inside the workspace, with a backslash before a literal [ or \`

// rooted reads a leading "./" as "/".
func rooted(line string) string {
	if strings.HasPrefix(strings.TrimPrefix(line, "!"), "./") {
		return strings.Replace(line, ".", "", 1)
	}
	return line
}

func matchesNothing(line string) bool {
	r := parseRule(line, false)
	return r == nil || slices.ContainsFunc(r.steps, func(s step) bool { return s.text == "." || s.text == ".." })
}
