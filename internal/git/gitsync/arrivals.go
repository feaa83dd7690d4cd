package gitsync

import (
	"fmt"
	"strings"

	"github.com/sow/sow/internal/base/quote"
)

const (
	codeFetched = "git_fetched"
	// fewRefs is how many tags get a note each, and how many names one note lists.
	fewRefs = 3
)

// arrivals names the tags that a fetch brought, and the branches other than that of the remote's HEAD.
func (p pair) arrivals(f fetched) Notes {
	notes := p.tagNotes(f)
	branches := transform(without(f.arrived, []string{f.branch}), p.link.sideName)
	if len(branches) == 0 {
		return notes
	}
	what := "another branch of the remote"
	if len(branches) > 1 {
		what = fmt.Sprintf("%d other branches of the remote", len(branches))
	}
	return append(notes, Note{Code: codeFetched, Message: "fetched " + what + where(p.local.Path) + ": " + quote.List(branches, fewRefs),
		Next: "see the commits with `" + p.git() + " log " + quote.Shell(branches[0]) + " --`"})
}

func (p pair) tagNotes(f fetched) Notes {
	prefix, path, git := strings.TrimPrefix(p.link.sideTags(), "refs/"), p.local.Path, p.git()
	if len(f.tags) > fewRefs {
		names := transform(f.tags, func(t ref) string { return t.name })
		return Notes{{Code: "git_tag",
			Message: fmt.Sprintf("%d tags of the remote%s are under %s: %s",
				len(names), where(path), quote.Name(prefix), quote.List(names, fewRefs)),
			Next: "list them with `" + git + " for-each-ref " + quote.Shell(p.link.sideTags()) + "`"}}
	}
	var notes Notes
	for _, t := range f.tags {
		next := "make it yours with `" + git + " tag "
		if lookup(f.ownTags, t.name) != "" {
			next = "replace your own tag of that name with `" + git + " tag --force "
		}
		notes = append(notes, Note{Code: "git_tag",
			Message: "the remote's tag " + quote.Name(t.name) + where(path) + " is at " + quote.Name(prefix+t.name),
			Next:    next + quote.Shell(t.name) + " " + quote.Shell(prefix+t.name) + "`"})
	}
	return notes
}
