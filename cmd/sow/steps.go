package main

import (
	"os"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/seed"
)

// fit makes the commands of a step work where sow was started, with the paths as they were printed.
func (a *app) fit(next string) string {
	if root, below := a.rootAbove(); below {
		next = fault.AtRoot(next, quote.Word(root))
	}
	if a.target != "" {
		next = fault.ForLink(next, quote.Word(a.target))
	}
	return next
}

// rootAbove returns the workspace's root, if sow was started below it.
func (a *app) rootAbove() (root string, below bool) {
	if slices.Contains([]string{"clone", "pack", "seed"}, a.command) {
		return "", false // their workspace may be another than the one above
	}
	links, _ := seed.Links(seed.LinkOptions{Dir: a.dir})
	if len(links) == 0 {
		return "", false
	}
	root = string(links[0].Root)
	top, _ := os.Stat(root)
	start, _ := os.Stat(a.path("."))
	return root, !os.SameFile(top, start)
}
