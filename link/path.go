package link

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Path is a file name: bytes, which need not be UTF-8.
type Path string

// MarshalText returns the path as it is, unless that is not UTF-8 or starts
// with a double quote. Then it is quoted with Go escapes, which loses nothing.
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) && !strings.HasPrefix(string(p), `"`) {
		return []byte(p), nil
	}
	return []byte(strconv.Quote(string(p))), nil
}

// UnmarshalText reverses MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	if !strings.HasPrefix(string(text), `"`) {
		*p = Path(text)
		return nil
	}
	unquoted, err := strconv.Unquote(string(text))
	*p = Path(unquoted)
	return err
}
