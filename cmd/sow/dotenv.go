package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// assignment matches a line up to its equals sign.
	assignment = regexp.MustCompile(`^(?:export[ \t]+)?([\pL\pN_.-]+)[ \t]*=`)
	// trailingComment needs a space before it, so that a colour or a URL keeps its #.
	trailingComment = regexp.MustCompile(`[ \t]#.*`)
	lineEnds        = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// escapes has what may follow a backslash in double quotes, and what the two stand for.
	escapes = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', '\\': '\\', '"': '"', '\'': '\'', '`': '`', '$': '$'}
)

// The ways in which a variable can be malformed. None quotes the file, where even a name may be part of a secret.
var (
	errNoAssignment  = errors.New("is not NAME=VALUE")
	errOpenQuote     = errors.New("opens a quote that is never closed")
	errAfterQuote    = errors.New("has text after its closing quote")
	errUnknownEscape = errors.New("has an unknown backslash escape in double quotes")
	errNUL           = errors.New("has a NUL byte")
)

// parseDotenv returns the NAME=VALUE pairs of an env file, in order. It expands
// nothing, and refuses a value that it would have to guess at.
func parseDotenv(text string) ([]string, error) {
	text = lineEnds.Replace(text)
	atLine := func(offset int, err error) error {
		return fmt.Errorf("line %d %w", 1+strings.Count(text[:offset], "\n"), err)
	}
	if offset := strings.IndexByte(text, 0); offset >= 0 {
		return nil, atLine(offset, errNUL)
	}
	var pairs []string
	for rest := text; ; {
		rest = strings.TrimLeft(rest, " \t\n")
		if rest == "" {
			return pairs, nil
		}
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		pair, after, err := cutVariable(rest)
		if err != nil {
			return nil, atLine(len(text)-len(rest), err)
		}
		pairs, rest = append(pairs, pair), after
	}
}

// cutVariable returns the variable that text starts with, and the lines after it.
func cutVariable(text string) (pair, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	match := assignment.FindStringSubmatch(line)
	if match == nil {
		return "", "", errNoAssignment
	}
	name, start := match[1], len(match[0])
	quoted := strings.TrimLeft(text[start:], " \t")
	if !strings.HasPrefix(quoted, `"`) && !strings.HasPrefix(quoted, "'") {
		value := trailingComment.ReplaceAllString(line[start:], "")
		return name + "=" + strings.Trim(value, " \t"), rest, nil
	}
	value, rest, err := cutQuoted(quoted)
	if err != nil {
		return "", "", err
	}
	tail, rest, _ := strings.Cut(rest, "\n")
	if strings.Trim(trailingComment.ReplaceAllString(tail, ""), " \t") != "" {
		return "", "", errAfterQuote
	}
	return name + "=" + value, rest, nil
}

// cutQuoted returns the value of the quoted string that text starts with, and what follows it.
func cutQuoted(text string) (value, rest string, err error) {
	quote := text[0]
	var out []byte
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			return string(out), text[i+1:], nil
		case c == '\\' && quote == '"' && i+1 < len(text):
			i++
			meant, known := escapes[text[i]]
			if !known {
				return "", "", errUnknownEscape
			}
			out = append(out, meant)
		default:
			out = append(out, c)
		}
	}
	return "", "", errOpenQuote
}
