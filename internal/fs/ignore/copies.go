package ignore

import "strings"

// original takes a name in lower case. If that is what an editor, a tool or a person calls a copy of another
// file, it returns what stands before and after one mark of copying. Otherwise before is "".
func original(name string) (before, after string) {
	if before = withoutAffix(name); before != "" {
		return before, ""
	}
	// File managers and browsers put the mark ahead of the extension.
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		return withoutMark(name[:dot]), name[dot:]
	}
	return "", ""
}

// withoutAffix returns name less a mark at its start or end, or "" if it has none.
func withoutAffix(name string) string {
	switch {
	case len(name) < 2:
		return ""
	case strings.HasSuffix(name, "~"):
		return strings.TrimSuffix(name, "~")
	case strings.HasPrefix(name, "#"): // Emacs
		return strings.Trim(name, "#")
	case strings.HasPrefix(name, "copy of "):
		return strings.TrimPrefix(name, "copy of ")
	case strings.HasSuffix(name, "___"): // JetBrains
		return name[:max(strings.LastIndex(name, "___jb_"), 0)]
	}
	return withoutMark(name)
}

// withoutMark returns text less a final mark, such as ".bak", " copy", "-2024" or " (1)", or "" if it has none.
func withoutMark(text string) string {
	if text[len(text)-1] == ')' {
		return strings.TrimRight(text[:max(strings.LastIndexByte(text, '('), 0)], " ")
	}
	start := len(text)
	for start > 0 && !isSeparator(text[start-1]) {
		start--
	}
	if start == 0 || !isCopyMark(text[start:]) {
		return ""
	}
	for start > 0 && isSeparator(text[start-1]) {
		start--
	}
	return text[:start]
}

func isSeparator(b byte) bool { return b == '.' || b == '-' || b == '_' || b == ' ' || b == '~' }

// isCopyMark reports a number, a time such as 20240101t1200z, or one of the usual words, which may be numbered.
func isCopyMark(word string) bool {
	if word == "" {
		return false
	}
	if isDigit(word[0]) {
		return strings.Trim(word, "0123456789tz:") == ""
	}
	for isDigit(word[len(word)-1]) {
		word = word[:len(word)-1]
	}
	switch word {
	case "bak", "bk", "bkp", "backup", "old", "orig", "original", "prev", "previous", "new", "copy", "save", "saved", "sav",
		"tmp", "temp", "rej", "autosave",
		"base", "local", "remote", // git mergetool
		"swp", "swo", "swn", "swm", "swx", "un", "kate", "crswap": // swap and undo files
		return true
	}
	return false
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// unhidden returns the name of the file that a hidden swap or undo file is for, as in .server.key.swp, or "".
func unhidden(name string) string {
	if len(name) < 2 || name[0] != '.' {
		return ""
	}
	return strings.TrimPrefix(name[1:], "#")
}
