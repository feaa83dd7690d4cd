package ignore

import (
	"strings"
	"unicode"
)

// IsReserved reports whether name belongs to git or to sow: .git, .sow or a
// name that starts with .sow-tmp-, in any spelling that a disk folds to them.
func IsReserved(name string) bool {
	// The invisible characters all start with 0xE2 or 0xEF.
	if name == "" || name[0] != '.' && name[0]|0x20 != 'g' && name[0] != 0xE2 && name[0] != 0xEF {
		return false
	}
	for _, reserved := range [...]string{".GIT", ".SOW", "GIT~1"} {
		if rest, ok := cutFolded(name, reserved); ok {
			// NTFS drops final dots and spaces, and reads what follows a colon as a stream.
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r == '.' || r == ' ' || Invisible(r) })
			if rest == "" || rest[0] == ':' || rest[0] == '\\' {
				return true
			}
		}
	}
	_, temporary := cutFolded(name, ".SOW-TMP-")
	return temporary
}

// cutFolded removes an upper-case ASCII prefix, however it is spelled in name.
func cutFolded(name, prefix string) (rest string, ok bool) {
	for i, r := range name {
		switch {
		case prefix == "":
			return name[i:], true
		case Invisible(r):
		case unicode.ToUpper(r) == rune(prefix[0]):
			prefix = prefix[1:]
		default:
			return "", false
		}
	}
	return "", prefix == ""
}

// Invisible reports whether HFS+ skips r when it compares names.
func Invisible(r rune) bool {
	return 0x200C <= r && r <= 0x200F || 0x202A <= r && r <= 0x202E || 0x206A <= r && r <= 0x206F || r == 0xFEFF
}
