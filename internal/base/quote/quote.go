// Package quote keeps text from becoming syntax, in shells and on terminals.
package quote

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Shell returns s as one word of a POSIX shell.
func Shell(s string) string {
	special := func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:@+,", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Word returns s as one word of a command that a person is told to run. Where s has
// what [Text] would escape, it uses the $'...' quotes of bash, zsh, ksh and POSIX.1-2024.
func Word(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unprintable) {
		return Shell(s)
	}
	var b strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

// Operand is [Word] for a relative path, which must not read as a flag.
func Operand(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return Word(path)
}

// Name returns a file name as it is if it is printable, and otherwise in
// double quotes with Go escapes. The result is one line of valid UTF-8, and
// strconv.Unquote reverses it exactly when it starts with a double quote.
func Name(s string) string {
	if utf8.ValidString(s) && !strings.HasPrefix(s, `"`) && !strings.ContainsFunc(s, unprintable) {
		return s
	}
	return strconv.Quote(s)
}

// Some is [Name] for the first of names, which must not be empty, and counts the rest.
func Some(names []string) string {
	if len(names) == 1 {
		return Name(names[0])
	}
	return Name(names[0]) + " and " + strconv.Itoa(len(names)-1) + " more"
}

// List is [Name] for the first few of names, and counts the rest.
func List[S ~string](names []S, few int) string {
	var shown []string
	for _, name := range names[:min(len(names), few)] {
		shown = append(shown, Name(string(name)))
	}
	if len(names) > few {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-few))
	}
	return strings.Join(shown, ", ")
}

// Text escapes whatever in s could steer a terminal. Newlines and tabs stay.
func Text(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && n == 1 || unprintable(r) && r != '\n' && r != '\t' {
			escaped := strconv.Quote(s[:n])
			b.WriteString(escaped[1 : len(escaped)-1])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

// JSON rewrites encoded JSON so that it cannot steer a terminal, and means the same.
// Encoders leave DEL, the C1 controls and the marks that reverse text as they are.
func JSON(encoded string) string {
	var b strings.Builder
	b.Grow(len(encoded))
	for _, r := range encoded {
		if r <= '~' || !unprintable(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// Count returns a number with its noun. The agent uses it, and is spared a library's size.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

func unprintable(r rune) bool { return !strconv.IsGraphic(r) }
