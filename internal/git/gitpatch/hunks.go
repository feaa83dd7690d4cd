package gitpatch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// contextLines is how many unchanged lines stand on each side of a change.
const contextLines = 3

// lines writes the hunks that lead from one text to another.
func (w *writer) lines(from, to, before, after string) {
	a, b := splitLines(before), splitLines(after)
	fmt.Fprintf(&w.out, "--- %s\n+++ %s\n", label(from), label(to))
	for rest := Differences(a, b); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Start-rest[n-1].End <= 2*contextLines {
			n++
		}
		w.hunk(a, b, rest[:n])
		rest = rest[n:]
	}
}

func splitLines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

func (w *writer) hunk(a, b []string, changes []lcs.Diff) {
	first, last := changes[0], changes[len(changes)-1]
	lead, trail := min(first.Start, contextLines), min(len(a)-last.End, contextLines)
	fmt.Fprintf(&w.out, "@@ -%s +%s @@\n", span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))
	done := first.Start - lead
	for _, d := range changes {
		w.marked(' ', a[done:d.Start])
		w.marked('-', a[d.Start:d.End])
		w.marked('+', b[d.ReplStart:d.ReplEnd])
		done, w.Deletions, w.Insertions = d.End, w.Deletions+d.End-d.Start, w.Insertions+d.ReplEnd-d.ReplStart
	}
	w.marked(' ', a[done:done+trail])
}

// span names lines as a hunk's header does. None are named by the line before them.
func span(start, end int) string {
	if end == start+1 {
		return strconv.Itoa(end)
	}
	return fmt.Sprintf("%d,%d", min(start+1, end), end-start)
}

func (w *writer) marked(mark byte, lines []string) {
	size := len(lines)
	for _, line := range lines {
		size += len(line)
	}
	w.out.Grow(size)
	for _, line := range lines {
		w.out.WriteByte(mark)
		w.out.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			w.out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

// label ends a name that has a space with a tab, as git does.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}
