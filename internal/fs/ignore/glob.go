package ignore

import (
	"fmt"
	"strings"
	"sync"

	gitignore "github.com/sabhiram/go-gitignore"
)

// glob matches one path component, byte by byte, as git's wildmatch does.
type glob struct {
	// Every match starts with prefix, ends with suffix and holds inner between them.
	prefix, inner, suffix string
	literal               bool
	// pairs is the part of entry.pairs that every match has.
	pairs uint64
	// full is nil where the literal parts decide alone.
	full func() *gitignore.GitIgnore
}

func (g *glob) matches(name string) bool {
	if g.literal {
		return name == g.prefix
	}
	end := len(name) - len(g.suffix)
	if end < len(g.prefix) || !strings.HasPrefix(name, g.prefix) || name[end:] != g.suffix {
		return false
	}
	return g.full == nil || strings.Contains(name[len(g.prefix):end], g.inner) && g.full().MatchesPath(bytesAsRunes(name))
}

// anyName reports whether g is nothing but stars.
func (g *glob) anyName() bool {
	return !g.literal && g.full == nil && g.prefix == "" && g.suffix == ""
}

// bytesAsRunes lets a regular expression count bytes, and see invalid UTF-8.
func bytesAsRunes(name string) string {
	runes := make([]rune, len(name))
	for i := range runes {
		runes[i] = rune(name[i])
	}
	return string(runes)
}

// scanGlob reads a glob up to the next slash, and returns its length in pattern.
// With fold it will match names in lower case. ok is false for an unclosed
// bracket or a final backslash, which in git match nothing.
func scanGlob(pattern string, fold bool) (g glob, length int, ok bool) {
	var (
		literals  []string // the text before each wildcard
		wildcards []string // in go-gitignore's syntax
		text      []byte
	)
	wildcard := func(w string) {
		if w == "*" && len(text) == 0 && len(wildcards) > 0 && wildcards[len(wildcards)-1] == "*" {
			return
		}
		literals, wildcards, text = append(literals, string(text)), append(wildcards, w), text[:0]
	}
	i := 0
	for ; i < len(pattern) && pattern[i] != '/' && !strings.HasPrefix(pattern[i:], `\/`); i++ {
		switch c := pattern[i]; c {
		case '*':
			wildcard("*")
		case '?':
			wildcard(`[\x00-\xff]`)
		case '[':
			class, n, ok := scanClass(pattern[i:], fold)
			if !ok {
				return glob{}, 0, false
			}
			wildcard(class)
			i += n - 1
		case '\\':
			if i++; i == len(pattern) {
				return glob{}, 0, false
			}
			text = append(text, pattern[i])
		default:
			if fold {
				c = lowerByte(c)
			}
			text = append(text, c)
		}
	}
	return newGlob(append(literals, string(text)), wildcards), i, true
}

// newGlob joins literals with the wildcards that stand between them.
func newGlob(literals, wildcards []string) glob {
	if len(wildcards) == 0 {
		return glob{prefix: literals[0], literal: true, pairs: pairsOf(literals[0], true, true)}
	}
	g := glob{prefix: literals[0], suffix: literals[len(wildcards)]}
	for i, text := range literals {
		g.pairs |= pairsOf(text, i == 0, i == len(wildcards))
	}
	if len(wildcards) == 1 && wildcards[0] == "*" {
		return g
	}
	for _, text := range literals[1:len(wildcards)] {
		if len(text) > len(g.inner) {
			g.inner = text
		}
	}
	// go-gitignore passes most characters on to a regular expression, and departs
	// from git on anchoring and negation. It agrees with git on one anchored
	// component whose literals are hex escapes.
	g.full = sync.OnceValue(func() *gitignore.GitIgnore {
		line := []byte{'/'}
		for i, text := range literals {
			for _, c := range []byte(text) {
				line = fmt.Appendf(line, `\x%02x`, c)
			}
			if i < len(wildcards) {
				line = append(line, wildcards[i]...)
			}
		}
		return gitignore.CompileIgnoreLines(string(line))
	})
	return g
}

// namedClasses holds each POSIX class as pairs of first and last byte.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
	"space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// scanClass turns the bracket expression that starts pattern into a class of hex escapes.
func scanClass(pattern string, fold bool) (class string, length int, ok bool) {
	var members [256]bool
	addRange := func(first, last byte) {
		for c := int(first); c <= int(last); c++ {
			members[c] = true
			if fold {
				members[lowerByte(byte(c))] = true
			}
		}
	}
	i := 1
	negated := i < len(pattern) && (pattern[i] == '!' || pattern[i] == '^')
	if negated {
		i++
	}
	var previous byte // what a range may start from, or zero
	for start := i; i < len(pattern); i++ {
		c, rest := pattern[i], pattern[i+1:]
		if c == ']' && i > start {
			return formatClass(&members, negated), i + 1, true
		}
		if name, isNamed := className(pattern[i:]); isNamed {
			pairs, known := namedClasses[name]
			if !known {
				break
			}
			for ; pairs != ""; pairs = pairs[2:] {
				addRange(pairs[0], pairs[1])
			}
			i, previous = i+len(name)+len("[::]")-1, 0
			continue
		}
		isRange := c == '-' && previous != 0 && rest != "" && rest[0] != ']'
		if isRange {
			i++
		}
		if pattern[i] == '\\' {
			if i++; i == len(pattern) {
				break
			}
		}
		if isRange {
			addRange(previous, pattern[i])
			previous = 0
		} else {
			members[pattern[i]], previous = true, pattern[i]
		}
	}
	return "", 0, false
}

func className(pattern string) (string, bool) {
	rest, ok := strings.CutPrefix(pattern, "[:")
	if !ok {
		return "", false
	}
	name, _, _ := strings.Cut(rest, "]")
	return strings.CutSuffix(name, ":")
}

func formatClass(members *[256]bool, negated bool) string {
	class := []byte(`[\x{100}`) // no byte, so that an empty class is still valid
	for c := 0; c < len(members); c++ {
		if members[c] == negated {
			continue
		}
		first := c
		for c+1 < len(members) && members[c+1] != negated {
			c++
		}
		class = fmt.Appendf(class, `\x%02x-\x%02x`, first, c)
	}
	return string(class) + "]"
}

func lowerByte(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// appendLower folds ASCII letters only, as core.ignoreCase does.
func appendLower(dst []byte, s string) []byte {
	dst = append(dst, s...)
	for i := len(dst) - len(s); i < len(dst); i++ {
		dst[i] = lowerByte(dst[i])
	}
	return dst
}

func lower(s string) string { return string(appendLower(nil, s)) }
