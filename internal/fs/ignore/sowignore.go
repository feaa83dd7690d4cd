package ignore

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// CodeBadIgnoreFile is the fault for a .sowignore that cannot be read as it was meant.
const CodeBadIgnoreFile = "bad_ignore_file"

// Text returns a file as UTF-8 with line feeds, if it was saved as UTF-16 with a byte order mark, or with carriage returns alone.
func Text(file []byte) []byte {
	if bytes.HasPrefix(file, []byte{0xFF, 0xFE}) || bytes.HasPrefix(file, []byte{0xFE, 0xFF}) {
		file, _, _ = transform.Bytes(textunicode.BOMOverride(encoding.Nop.NewDecoder()), file)
	}
	if !bytes.Contains(file, []byte("\n")) {
		return bytes.ReplaceAll(file, []byte("\r"), []byte("\n"))
	}
	return file
}

// parseSowIgnore reads a .sowignore as its writer meant it, where git would take each byte at its word.
// A line that would leave out less than it seems to is a failure, since going on would send the rest.
func (r *Rules) parseSowIgnore(source string, content []byte) layer {
	if r.tooLarge(source, content) {
		return layer{}
	}
	var rules []*rule
	for number, line := range sowIgnoreLines(content) {
		if flaw, next := flawOf(line, r.root); flaw != "" {
			// The host judges all that comes from the remote, so there the line can be passed over.
			if !r.options.Remote {
				message := fmt.Sprintf("%s:%d: %s %s", quote.Name(source), number, quote.Name(line), flaw)
				r.fail(fault.New(fault.Usage, CodeBadIgnoreFile, message, next))
			}
			continue
		}
		if r := ownRule(source, number, line); r != nil {
			rules = append(rules, r)
		}
	}
	return layerOf(rules)
}

// sowIgnoreLines yields the patterns of a .sowignore, each with the number of its line.
func sowIgnoreLines(content []byte) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(Text(content)))
		for i, line := range strings.Split(text, "\n") {
			if line = rooted(trimBlanks(line)); isRule(line) && !yield(i+1, line) {
				return
			}
		}
	}
}

// PatternsOf returns the patterns of a .sowignore.
func PatternsOf(content []byte) (patterns []string) {
	if len(content) == 0 {
		return nil
	}
	for _, line := range sowIgnoreLines(content) {
		patterns = append(patterns, line)
	}
	return patterns
}

// LostPatterns returns those of the patterns before that are not among the present ones, with the exceptions to them.
func LostPatterns(before, present []string) []string {
	kept := map[string]bool{}
	for _, pattern := range present {
		kept[pattern] = true
	}
	hides := func(pattern string) bool { return !strings.HasPrefix(pattern, "!") }
	lost := slices.DeleteFunc(slices.Clone(before), func(pattern string) bool { return hides(pattern) && kept[pattern] })
	if !slices.ContainsFunc(lost, hides) {
		return nil
	}
	return lost
}

// lostLayer returns the rules for patterns that a file no longer has.
func lostLayer(source string, patterns []string) layer {
	var rules []*rule
	for i, pattern := range patterns {
		if r := ownRule(source, i+1, pattern); r != nil {
			r.lost = true
			rules = append(rules, r)
		}
	}
	return layerOf(rules)
}

// ownRule returns the rule for one of sow's own lines, or nil. It matches [Composed] names.
func ownRule(source string, number int, line string) *rule {
	r := parseRule(Composed(line), false)
	if r != nil {
		r.source, r.line = source, number
	}
	return r
}

// trimBlanks removes what cannot be seen at either end of a line, but for a final blank that is escaped.
func trimBlanks(line string) string {
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a' }
	line = strings.TrimLeftFunc(line, blank)
	trimmed := strings.TrimRightFunc(line, blank)
	if strings.HasPrefix(line[len(trimmed):], " ") {
		return trimLine(trimmed + " ")
	}
	return trimmed
}

// flawOf says why a line would not match what it seems to name, and what to do. Both are "" for a sound line.
// root is the workspace, or "" if that is not known.
func flawOf(line, root string) (flaw, next string) {
	pattern := strings.TrimPrefix(line, "!")
	_, afterBrace, _ := strings.Cut(pattern, "{")
	choices, _, closed := strings.Cut(afterBrace, "}")
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return "is not UTF-8", "save the file as UTF-8; a ? matches any one byte of a name"
	case trimBlanks(line) != line:
		return "starts or ends with a blank", "remove that"
	case hasWindowsSeparator(pattern):
		return "has a backslash between names", "separate names with /"
	case strings.Contains(pattern, " #") || strings.Contains(pattern, "\t#"):
		return "has a comment after a pattern", `put the comment on a line of its own, or write \# for a # in a name`
	case isQuoted(pattern):
		return "is in quotes", "remove them: a pattern may have spaces in it"
	case closed && strings.Contains(choices, ",") && !strings.Contains(pattern, `\{`):
		return "has choices in braces", `write one line for each, or \{ for a { in a name`
	case strings.HasPrefix(pattern, "~/") || strings.Count(root, "/") > 1 && strings.HasPrefix(pattern, root+"/"):
		return "is a full path", "write it as a path inside the workspace"
	case matchesNothing(line):
		return "can match nothing", nextForBadPattern
	}
	return "", ""
}

// isQuoted reports a quotation mark of any language, or a backtick, at both ends. A word processor may change only one of them.
func isQuoted(pattern string) bool {
	isQuote := func(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) || r == '`' }
	first, size := utf8.DecodeRuneInString(pattern)
	last, _ := utf8.DecodeLastRuneInString(pattern[size:])
	return isQuote(first) && isQuote(last)
}

// hasWindowsSeparator reports a backslash before a character that never needs one.
func hasWindowsSeparator(pattern string) bool {
	for {
		_, rest, _ := strings.Cut(pattern, `\`)
		if rest == "" {
			return false
		}
		escaped, size := utf8.DecodeRuneInString(rest)
		startsName := unicode.IsLetter(escaped) || unicode.IsDigit(escaped) || escaped == '_'
		startsGlob := rest == "*" || strings.HasPrefix(rest, "*.") || strings.HasPrefix(rest, "**")
		if startsName || startsGlob {
			return true
		}
		pattern = rest[size:]
	}
}
