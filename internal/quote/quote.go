// Package quote keeps text from becoming syntax, in shells and on terminals.
package quote

import (
	"strconv"
	"strings"
	"unicode"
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

// Name returns a file name as it is if it is printable, and otherwise in
// double quotes with Go escapes. The result is one line of valid UTF-8, and
// strconv.Unquote reverses it exactly when it starts with a double quote.
func Name(s string) string {
	if utf8.ValidString(s) && !strings.HasPrefix(s, `"`) && !strings.ContainsFunc(s, unprintable) {
		return s
	}
	return strconv.Quote(s)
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

func unprintable(r rune) bool { return !strconv.IsGraphic(r) }
