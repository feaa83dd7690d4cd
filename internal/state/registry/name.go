package registry

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/state/durable"
)

// A name must also do as a directory's, and as part of a git ref's.
const validName = `^[A-Za-z0-9]([A-Za-z0-9_-]|\.[A-Za-z0-9_-]){0,62}$`

func among(name string, names []string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// CheckName refuses a name that cannot be a link's, or is taken.
func CheckName(name string, taken []string) error {
	if !regexp.MustCompile(validName).MatchString(name) || strings.HasSuffix(name, ".lock") {
		return fault.New(fault.Usage, "bad_name", quote.Name(name)+" cannot name a link", "use up to 63 letters, digits, dots, dashes and underscores")
	}
	if among(name, taken) {
		return fault.New(fault.Usage, "name_taken", "the link "+name+" has another target", "choose another name, or run `sow link forget "+name+"`")
	}
	return nil
}

// deriveName returns the first of hints that is free, once made valid, or else the last with a number.
func deriveName(hints, taken []string) string {
	const longest = 40
	stem := "remote"
	for _, hint := range hints {
		hint = strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(hint, "-"), "-_")
		if hint == "" {
			continue
		}
		stem = hint[:min(len(hint), longest)]
		if !among(stem, taken) {
			break
		}
	}
	name := stem
	for n := 2; among(name, taken); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

// Rename durably gives a link another name.
func (w Workspace) Rename(name, to string) error {
	if err := os.Rename(w.LinkDir(name), w.LinkDir(to)); err != nil {
		return err
	}
	return durable.SyncDir(w.LinkDir(""))
}
