package decide_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/manifest"
)

// library hands out versions of a file, each written with a letter for a line.
// "-" is absence, a final "*" the executable bit, a final "~" CRLF, and a first "#" content that is no text.
type library map[manifest.Hash]string

func (l library) version(letters string) manifest.Entry {
	if letters == "-" {
		return manifest.Entry{}
	}
	letters, executable := strings.CutSuffix(letters, "*")
	letters, crlf := strings.CutSuffix(letters, "~")
	text := strings.Join(strings.Split(letters, ""), "\n") + "\n"
	if crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	e := entry(text)
	e.Exec = executable
	if !strings.HasPrefix(letters, "#") {
		l[e.Hash] = text
	}
	return e
}

func (l library) text(e manifest.Entry) (string, bool) {
	text, ok := l[e.Hash]
	return text, ok
}

// history reads the committed version, and then each of the baseline's: ">v" if this side sent it, "<v" if it was pulled.
func (l library) history(steps string) decide.History {
	words := strings.Fields(steps)
	h := decide.History{Head: l.version(words[0]), Base: l.version(words[0]), Text: l.text}
	for _, word := range words[1:] {
		next := l.version(word[1:])
		if word[0] == '<' {
			h.Pulled = append(h.Pulled, manifest.Change{Old: h.Base, New: next})
		}
		h.Base = next
	}
	return h
}

func TestDiscards(t *testing.T) {
	for _, row := range []struct {
		name, history, local, remote string
		want                         bool
	}{
		{"a reset", "abcde >aXcde", "", "abcde", true},
		{"a reset, and then an edit elsewhere", "abcde >aXcde", "", "abcdZ", true},
		{"a reset, and then an insertion beside it", "abcde >aXcde", "", "abZcde", true},
		{"a reset of an insertion, and an edit beside it", "abcde >abXcde", "", "abZde", true},
		{"a reset of a removal", "abcde >acde", "", "abcde", true},
		{"a reset of both sides' edits", "abcde >aXcde <aXcdZ", "", "abcde", true},
		{"a reset of edits that followed the agent's", "abcde <abcdZ >aXcdZ", "", "abcde", true},
		{"only mine are taken back", "abcde <abcdZ >aXcdZ", "", "abcdZ", true},
		{"only mine are taken back, from one hunk", "ab >abX <abXZ", "", "abZ", true},
		{"a reset, while I edit on", "abcde >aXcde", "aXcdY", "abcde", true},
		{"a reset in a checkout with CRLF", "abc >aXc~", "", "abc~", true},
		{"a reset of a file that is no text", "#a >#X", "", "#a", true},
		{"a reset of a mode", "abc >abc*", "", "abc", true},
		{"a reset after a formatter rewrote my insertion", "abcde >abXcde <abYcde", "", "abcde", true},
		{"a reset after a formatter rewrote it all", "abcde >abXcde <ABYcde <ABZcdE", "", "abcde", true},
		{"my deletion is taken back", "abc >-", "", "abc", true},
		{"my new file is removed", "- >X", "", "-", true},
		{"my new file is removed after the agent's edit", "- >X <XZ", "", "-", true},
		{"the agent's file is removed after my edit", "- <Z >ZX", "", "-", true},
		{"the agent's file is put back after my edit", "- <ab <abc >abcX", "", "ab", true},
		{"a file with my edits is removed", "abc >aXc", "", "-", true},

		{"an edit elsewhere", "abcde >aXcde", "", "aXcdZ", false},
		{"one of my two hunks is taken back", "abcde >aXcYe", "", "abcYe", false},
		{"my line is rewritten", "abcde >aXcde", "", "aZcde", false},
		{"my insertion is rewritten", "abcde >abXcde", "", "abZcde", false},
		{"my insertion is cut short", "abcde >abXYcde", "", "abXcde", false},
		{"my insertion is moved", "abcde >aXbcde", "", "abcdeX", false},
		{"my new file is rewritten", "- >X", "", "Z", false},
		{"the agent takes back its own edit", "abcde <abcdZ", "", "abcde", false},
		{"the agent takes back its own edits", "abcde <abcdZ <aYcdZ", "", "abcde", false},
		{"the agent takes back its own, beside mine", "abcde >aXcde <aXcdZ", "", "aXcde", false},
		{"the agent takes back its own, after I took back mine", "abcde >aXcde <aXcdZ >abcdZ", "", "abcde", false},
		{"the agent takes back its own, after my commit", "aXcde >abcde <abcdZ >aXcdZ", "", "aXcde", false},
		{"the agent takes back its own mode", "abc <abc*", "", "abc", false},
		{"the agent takes back its own deletion", "abc <-", "", "abc", false},
		{"the agent brings back my file, which it had removed", "abc >aXc <-", "", "abc", false},
		{"the agent takes back its rewrite of my line", "abcde >abXcde <abYcde", "", "abXcde", false},
		{"the agent takes back its rewritten edit, beside mine", "abcde <abcdeY >aXcdeY <aXcdeZ", "", "aXcde", false},
		{"the agent edits its file beside my edit", "- <abc >abcX", "", "ZbcX", false},
		{"the agent removes its own file", "- <Z <ZY", "", "-", false},
		{"the agent removes a committed file", "abc", "", "-", false},
		{"the agent removes a committed file that has CRLF here", "abc >abc~", "", "-", false},
		{"I have taken my edit back too", "abcde >aXcde", "abcdY", "abcde", false},
		{"I have deleted my file too", "abc >aXc", "-", "abc", false},
		{"an edit of a file that is no text", "#a >#X", "", "#Z", false},
	} {
		l := library{}
		h := l.history(row.history)
		local := h.Base
		if row.local != "" {
			local = l.version(row.local)
		}
		equal(t, row.name, h.Work(local).DiscardedBy(l.version(row.remote)), row.want)
	}
}

func TestOverwrites(t *testing.T) {
	const goes = "goes ahead"
	for _, row := range []struct{ name, history, local, want string }{
		{"a fresh clone lacks the agent's edit", "abc <abZ", "abc", "abc"},
		{"a fresh clone lacks the agent's file", "- <Z", "-", "-"},
		{"a fresh clone lacks both sides' edits", "abc >Xbc <XbZ", "abc", "abc"},
		{"a newer clone lacks the agent's edit", "abc <abZ <aYZ", "Nbc", "abc"},
		{"a backup has the first of two edits", "abc <abZ <aYZ", "abZ", "abZ"},
		{"a backup has a line that the agent removed", "abc <ac", "Xbc", "abc"},
		{"a backup has another version that is no text", "#a <#Z", "#X", "#a"},
		{"a copy has the agent's edit, and one more", "abc <abZ", "XbZ", goes},
		{"only this side's edit is lost", "abc >Xbc", "abc", goes},
		{"only this side's edit is lost, beside the agent's", "abc <abZ >XbZ", "abZ", goes},
		{"the agent's edit was committed", "abZ >abc <abZ", "abc", goes},
		{"the agent deleted the file", "abc <-", "abc", goes},
	} {
		l := library{}
		common, overwrites := l.history(row.history).Overwrites(l.version(row.local))
		equal(t, row.name, overwrites, row.want != goes)
		if overwrites {
			equal(t, row.name, common, l.version(row.want))
		}
	}
}

func TestRenames(t *testing.T) {
	for _, row := range []struct{ name, head, removed, added, want string }{
		{"as it was", "-", "abc", "abc", "abc"},
		{"no text", "-", "#a", "#a", "#a"},
		{"edited", "-", "abcd", "abcZ", "abcd"},
		{"mostly other text", "-", "abcd", "abYZ", ""},
		{"one file explains one", "-", "abcd abce", "abce", "abce"},
		{"edited beside my edit", "abcdef", "aXcdef", "aXcdeZ", "aXcdef"},
		{"without my edit", "abcdef", "aXcdef", "abcdef", ""},
		{"edited, and without my edit", "abcdef", "aXcdef", "abcdeZ", ""},
	} {
		l := library{}
		var removed []decide.Removal
		for letters := range strings.FieldsSeq(row.removed) {
			h := l.history(row.head + " >" + letters)
			removed = append(removed, decide.Removal{Change: manifest.Change{Path: letters, Old: h.Base}, Work: h.Work(h.Base)})
		}
		added := []manifest.Change{{Path: "new", New: l.version(row.added)}}
		var renamed []string
		for _, move := range decide.Renames(removed, added, func() func(manifest.Entry) (string, bool) { return l.text }) {
			renamed = append(renamed, move.From)
		}
		equal(t, row.name, strings.Join(renamed, " "), row.want)
	}
}
