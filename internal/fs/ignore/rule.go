package ignore

import (
	"strings"
)

// rule is one line of an ignore file.
type rule struct {
	// steps holds one entry for each path component, and is never empty.
	steps []step
	// lastPairs is a copy of the last step's pairs.
	lastPairs        uint64
	negated, dirOnly bool
	// lost means that its file no longer has it. If it is negated, it makes an exception only to other such lines of that file.
	lost   bool
	source string
	line   int
	text   string
}

type step struct {
	glob
	// deep lets any number of directories come before this component.
	deep bool
	text string
}

// floats reports whether r matches by name alone, at any depth.
func (r *rule) floats() bool { return len(r.steps) == 1 && r.steps[0].deep }

func (r *rule) matchesLast(e entry) bool {
	return (e.isDir || !r.dirOnly) && r.steps[len(r.steps)-1].matches(e.name)
}

// positive returns r if it is a match that is not negated, and otherwise nil.
func (r *rule) positive() *rule {
	if r == nil || r.negated {
		return nil
	}
	return r
}

// from writes r as it would read in the directory that its first n steps lead to.
func (r *rule) from(n int) string {
	var line strings.Builder
	if r.negated {
		line.WriteByte('!')
	}
	for _, s := range r.steps[n:] {
		if s.deep {
			line.WriteString("/**")
		}
		line.WriteString("/" + s.text)
	}
	if r.dirOnly {
		line.WriteByte('/')
	}
	return line.String()
}

// Lines splits an ignore file as git does, without its byte order mark, line
// ends and unescaped trailing spaces.
func Lines(file []byte) []string {
	lines := strings.Split(strings.TrimPrefix(string(file), "\ufeff"), "\n")
	for i, line := range lines {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
		lines[i] = trimLine(line)
	}
	return lines
}

func trimLine(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && len(trimmed) < len(line) {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

func isRule(line string) bool { return line != "" && line[0] != '#' }

// parseRule returns nil for a line that can match nothing.
func parseRule(line string, fold bool) *rule {
	r := &rule{text: line}
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	deep := !strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	for {
		g, n, ok := scanGlob(line, fold)
		if !ok || n == 0 {
			return nil
		}
		anyDepth := n > 1 && g.anyName()
		if n == len(line) {
			if anyDepth {
				line = "*"
			}
			r.steps = append(r.steps, step{glob: g, deep: deep || anyDepth, text: line})
			r.lastPairs = g.pairs
			return r
		}
		if !anyDepth {
			r.steps = append(r.steps, step{glob: g, deep: deep, text: line[:n]})
		}
		deep = anyDepth
		line = strings.TrimPrefix(line[n:], `\`)[1:]
	}
}
