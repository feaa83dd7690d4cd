// Package gitpatch writes the change to one file as a patch that `git apply` takes.
package gitpatch

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/manifest"
)

// Version is a file, a symlink, or with any other Kind, nothing.
type Version struct {
	manifest.Entry
	// Content is a file's. Nil means that it is not at hand, unless the file is empty.
	Content []byte
	// Binary means that Content is not text.
	Binary bool
}

func (v Version) mode() string {
	switch {
	case v.Kind == manifest.Symlink:
		return "120000"
	case v.Exec:
		return "100755"
	}
	return "100644"
}

func (v Version) content() []byte {
	if v.Kind == manifest.Symlink {
		return []byte(v.Target)
	}
	return v.Content
}

func (v Version) unknown() bool { return v.Kind == manifest.File && v.Size > 0 && v.Content == nil }

// Patch is the change to one path.
type Patch struct {
	Text string
	// Insertions and Deletions count lines.
	Insertions, Deletions int
	// Binary means that the change is not shown as lines, and Omitted that the content was not at hand.
	Binary, Omitted bool
}

// Make returns the patch from before to after. Binary content is included only with binary.
// `git apply` refuses a patch that lacks content.
func Make(path string, before, after Version, binary bool) Patch {
	w := writer{a: quoted("a/" + path), b: quoted("b/" + path), binary: binary}
	if before.IsLeaf() && after.IsLeaf() && before.Kind != after.Kind {
		w.change(before, Version{})
		before = Version{}
	}
	w.change(before, after)
	w.Text = w.out.String()
	return w.Patch
}

type writer struct {
	Patch
	out    strings.Builder
	a, b   string
	binary bool
}

func (w *writer) change(before, after Version) {
	from, to := w.a, w.b
	fmt.Fprintf(&w.out, "diff --git %s %s\n", from, to)
	switch {
	case !before.IsLeaf():
		from = "/dev/null"
		fmt.Fprintf(&w.out, "new file mode %s\n", after.mode())
	case !after.IsLeaf():
		to = "/dev/null"
		fmt.Fprintf(&w.out, "deleted file mode %s\n", before.mode())
	case before.Exec != after.Exec:
		fmt.Fprintf(&w.out, "old mode %s\nnew mode %s\n", before.mode(), after.mode())
		if before.Hash == after.Hash {
			return
		}
	}
	omitted := before.unknown() || after.unknown()
	switch {
	case !omitted && bytes.Equal(before.content(), after.content()):
		// An empty file comes or goes.
	case !omitted && !before.Binary && !after.Binary:
		w.lines(from, to, string(before.content()), string(after.content()))
	case !omitted && w.binary:
		w.Binary = true
		fmt.Fprintf(&w.out, "index %s..%s\nGIT binary patch\n", objectID(before), objectID(after))
		writeLiteral(&w.out, after.content())
		writeLiteral(&w.out, before.content())
	default:
		w.Binary, w.Omitted = true, w.Omitted || omitted
		fmt.Fprintf(&w.out, "Binary files %s and %s differ\n", from, to)
	}
}

// quoted returns a name as git reads it: as it is, or in double quotes with octal escapes.
func quoted(name string) string {
	if quote.Name(name) == name && !strings.ContainsAny(name, `"\`) {
		return name
	}
	var out strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return `"` + out.String() + `"`
}
