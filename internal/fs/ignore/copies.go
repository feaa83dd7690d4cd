package ignore

import (
	"iter"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// originals yields the names that name may be a copy of, the nearest first.
// Those may be as common as config.json, so it takes a variant for no copy.
func originals(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for whole := name; ; {
			before, after, ok := original(name)
			if !ok || isVariant(name, before, after) && !mergetoolMark().MatchString(whole) {
				return
			}
			if name = before + after; name == "" || !yield(name) {
				return
			}
			if visible := unhidden(name); visible != "" && !yield(visible) {
				return
			}
		}
	}
}

// mergetoolMark matches what git mergetool adds to a name: a side, and its process id.
var mergetoolMark = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`_(BASE|LOCAL|REMOTE)(_[LR]CONFL)?_\d`)
})

// isVariant reports a name such as config.base.json or settings_local, given what [original] made of it.
// A mark that follows the extension, as in config.json.local, makes none.
func isVariant(name, before, after string) bool {
	if after == "" && strings.LastIndexByte(before, '.') > 0 {
		return false
	}
	mark := strings.TrimPrefix(strings.TrimSuffix(name, after), before)
	return isMergeSide(lower(strings.TrimFunc(mark, func(r rune) bool { return !unicode.IsLetter(r) })))
}

func isMergeSide(word string) bool { return word == "base" || word == "local" || word == "remote" }

// original reports whether name is what an editor, a tool or a person calls a copy of another
// file. If so, it returns what stands before and after one mark of copying.
func original(name string) (before, after string, ok bool) {
	// Syncthing writes NAME.sync-conflict-DATE-TIME-ID.EXT.
	if before, rest, ok := strings.Cut(name, ".sync-conflict-"); ok {
		if dot := strings.IndexByte(rest, '.'); dot >= 0 {
			after = rest[dot:]
		}
		return before, after, true
	}
	if before = withoutAffix(name); before != "" {
		return before, "", true
	}
	// File managers and browsers put the mark ahead of the extension, which for some tools is all of .netrc.
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		before, ok = withoutMark(name[:dot])
		return before, name[dot:], ok
	}
	return "", "", false
}

// withoutAffix returns name less a mark at its start or end, or "" if it has none.
func withoutAffix(name string) string {
	const copyOf = "copy of "
	switch {
	case len(name) < 2:
		return ""
	case strings.HasSuffix(name, "~"):
		return strings.TrimSuffix(name, "~")
	case strings.HasPrefix(name, "#"): // Emacs
		return strings.Trim(name, "#")
	case len(name) > len(copyOf) && strings.EqualFold(name[:len(copyOf)], copyOf):
		return name[len(copyOf):]
	case strings.HasSuffix(name, "___"): // JetBrains
		return name[:max(strings.LastIndex(name, "___jb_"), 0)]
	case strings.HasSuffix(name, "-e"), strings.HasSuffix(name, "-E"): // BSD sed takes the flag after -i for a suffix
		return name[:len(name)-len("-e")]
	case strings.HasPrefix(name, ".syncthing."): // a file that is still arriving
		return strings.TrimPrefix(name, ".syncthing.")
	}
	if rest, ok := withoutMark(name); ok {
		return rest
	}
	return ""
}

// withoutMark returns text less a final mark, such as ".bak", " copy", "-2024" or " (1)", and whether it has one.
func withoutMark(text string) (string, bool) {
	if text[len(text)-1] == ')' {
		return withoutParentheses(text)
	}
	start := len(text)
	for start > 0 && !isSeparator(text[start-1]) {
		start--
	}
	if start == 0 || !isCopyMark(text[start:]) {
		return "", false
	}
	for start > 0 && isSeparator(text[start-1]) {
		start--
	}
	return text[:start], true
}

// withoutParentheses cuts off a final pair, which may hold another, as in "a (conflicted copy (1))".
func withoutParentheses(text string) (string, bool) {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch text[i] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			return strings.TrimRight(text[:i], " "), true
		}
	}
	return "", false
}

func isSeparator(b byte) bool { return b == '.' || b == '-' || b == '_' || b == ' ' || b == '~' }

// isCopyMark reports a number, a time such as 20240101t1200z, or one of the usual words, which may be numbered.
func isCopyMark(word string) bool {
	if word == "" {
		return false
	}
	var buffer [32]byte
	word = string(appendLower(buffer[:0], word))
	if isDigit(word[0]) {
		return strings.Trim(word, "0123456789tz:") == ""
	}
	for isDigit(word[len(word)-1]) {
		word = word[:len(word)-1]
	}
	switch word {
	case "bak", "bk", "bkp", "backup", "old", "orig", "original", "prev", "previous", "new", "copy", "save", "saved", "sav",
		"tmp", "temp", "rej", "autosave",
		"checkpoint",             // Jupyter
		"conflict", "conflicted", // ownCloud and the like
		"lconfl", "rconfl", // git mergetool
		"swp", "swo", "swn", "swm", "swx", "un", "kate", "crswap": // swap and undo files
		return true
	}
	return isMergeSide(word)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// holdsCopies reports a directory in which Jupyter, Syncthing or an editor's local history keeps copies of what lies beside it.
func holdsCopies(name string) bool {
	return name == ".ipynb_checkpoints" || name == ".stversions" || name == ".history"
}

// unhidden returns the name of the file that a hidden swap or undo file is for, as in .server.key.swp, or "".
func unhidden(name string) string {
	if len(name) < 2 || name[0] != '.' {
		return ""
	}
	return strings.TrimPrefix(name[1:], "#")
}
