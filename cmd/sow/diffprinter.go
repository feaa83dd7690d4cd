package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
)

// The colours of a diff, as a terminal numbers them.
const (
	plain  = ""
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

type diffPrinter struct {
	out              io.Writer
	terminal, colour bool
	// stat and nameOnly list the files, in place of their patches.
	stat, nameOnly bool
	// apart means that the changes are the remote's own work.
	apart bool
	named []string
}

func (p diffPrinter) print(files []pullback.FileDiff) {
	if p.nameOnly {
		p.printNames(files)
		return
	}
	var heading string
	var insertions, deletions int
	for _, file := range files {
		if now := p.heading(file); now != heading {
			heading = now
			p.line(yellow, "# "+heading)
		}
		insertions, deletions = insertions+file.Insertions, deletions+file.Deletions
		if !p.stat && file.Size >= notable {
			p.line(yellow, "# "+sized(file.Change))
		}
		switch {
		case p.stat && file.Binary:
			p.line(plain, fmt.Sprintf("  %-9s %-15s %s", file.Action, "binary", sized(file.Change)))
		case p.stat:
			p.line(plain, fmt.Sprintf("  %-9s +%-6d -%-6d %s", file.Action, file.Insertions, file.Deletions, sized(file.Change)))
		default:
			p.patch(file)
		}
	}
	if p.stat && len(files) > 0 {
		p.line(plain, count(len(files), "file")+", "+count(insertions, "insertion")+", "+count(deletions, "deletion"))
	}
}

// printNames names each file once, although both sides may have changed it.
func (p diffPrinter) printNames(files []pullback.FileDiff) {
	paths := make([]link.Path, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		p.line(plain, name(path))
	}
}

func (p diffPrinter) heading(file pullback.FileDiff) string {
	switch {
	case p.apart && file.Waits != "":
		return "The remote's work, " + string(file.Waits)
	case p.apart:
		return "The remote's work"
	case file.Waits == link.Discarded:
		return "Discarded on the remote: from the local version to the remote's"
	case file.Waits == link.Held:
		return "Held: from the local version to the remote's"
	case file.Waits != "":
		return "In conflict: from the local version to the remote's"
	}
	return "To " + string(file.Direction)
}

func (p diffPrinter) patch(file pullback.FileDiff) {
	// Applying the patch must not do what a pull would refuse to.
	inert := file.Waits != "" && !p.terminal && !slices.Contains(p.named, string(file.Path))
	if !inert && !p.terminal {
		fmt.Fprint(p.out, file.Patch)
		return
	}
	inHunk := false
	for line := range strings.Lines(string(file.Patch)) {
		line = strings.TrimSuffix(line, "\n")
		inHunk = inHunk && !strings.HasPrefix(line, "diff ")
		switch {
		case inert:
			p.line(plain, "# "+line)
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			p.line(cyan, line)
		case !inHunk:
			p.line(bold, line)
		default:
			p.line(map[byte]string{'+': green, '-': red}[line[0]], line)
		}
	}
}

func (p diffPrinter) line(colour, text string) {
	if p.terminal {
		text = quote.Text(text)
	}
	if p.colour && colour != plain {
		text = "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(p.out, text)
}
