package registry

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/state/durable"
)

// A name must also do as a directory's, and as part of a git ref's.
const validName = `^[A-Za-z0-9]([A-Za-z0-9_-]|\.[A-Za-z0-9_-]){0,62}$`

// TakenNames is the names that no new link can have, in any letter case.
type TakenNames struct {
	// numbers has each name in lower case, with the last number that was put after it, or 1.
	numbers map[string]int
}

// Taken returns the set of the given names.
func Taken(names []string) TakenNames {
	t := TakenNames{map[string]int{}}
	for _, name := range names {
		t.numbers[strings.ToLower(name)] = 1
	}
	return t
}

func (t TakenNames) has(name string) bool { return t.numbers[strings.ToLower(name)] > 0 }

// Check refuses a name that cannot be a link's, or is taken.
func (t TakenNames) Check(name string) error {
	if !regexp.MustCompile(validName).MatchString(name) || strings.HasSuffix(name, ".lock") {
		return fault.New(fault.Usage, "bad_name", quote.Name(name)+" cannot name a link",
			"use up to 63 letters, digits, dots, dashes and underscores")
	}
	if t.has(name) {
		return fault.New(fault.Usage, "name_taken", "the link "+name+" has another target",
			"choose another name, or run `sow link forget "+name+"`")
	}
	return nil
}

// Derive takes the first of hints that is free, once made valid, or else the last with a number.
func (t TakenNames) Derive(hints ...string) string {
	const longest = 40
	stem := "remote"
	for _, hint := range hints {
		hint = strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(hint, "-"), "-_")
		if hint == "" {
			continue
		}
		stem = hint[:min(len(hint), longest)]
		if !t.has(stem) {
			break
		}
	}
	name, key := stem, strings.ToLower(stem)
	for t.has(name) {
		t.numbers[key]++
		name = fmt.Sprintf("%s-%d", stem, t.numbers[key])
	}
	t.numbers[strings.ToLower(name)] = 1
	return name
}

// Rename durably gives a link another name.
func (w Workspace) Rename(name, to string) error {
	if err := os.Rename(w.LinkDir(name), w.LinkDir(to)); err != nil {
		return err
	}
	return durable.SyncDir(w.LinkDir(""))
}
