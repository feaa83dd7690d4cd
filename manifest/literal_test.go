package manifest_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	"github.com/sow/sow/manifest"
)

// literal describes a tree: each path's content, or one of the words that entry knows.
type literal map[string]string

func entry(text string) manifest.Entry {
	switch text {
	case "":
		return manifest.Entry{}
	case "dir":
		return manifest.Entry{Kind: manifest.Dir}
	case "ignored":
		return manifest.Entry{Kind: manifest.Opaque, Why: manifest.Ignored}
	case "unreadable":
		return manifest.Entry{Kind: manifest.Opaque, Why: manifest.Unreadable}
	}
	if target, ok := strings.CutPrefix(text, "-> "); ok {
		return manifest.Entry{Kind: manifest.Symlink, Target: target}
	}
	content, executable := strings.CutSuffix(text, "*")
	return manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum([]byte(content)), Exec: executable}
}

func (l literal) tree() *manifest.Node {
	var changes []manifest.Change
	for path, text := range l {
		changes = append(changes, manifest.Change{Path: path, New: entry(text)})
	}
	manifest.Sort(changes)
	return manifest.Apply(manifest.Empty(), changes)
}

func entries(tree *manifest.Node) map[string]manifest.Entry {
	all := map[string]manifest.Entry{}
	for path, n := range tree.All() {
		all[path] = n.Value()
	}
	return all
}

// summary writes changes as "+added -removed ~modified".
func summary(changes []manifest.Change) string {
	var words []string
	for _, c := range changes {
		sign := "~"
		if c.Old.Kind == manifest.Absent {
			sign = "+"
		} else if c.New.Kind == manifest.Absent {
			sign = "-"
		}
		words = append(words, sign+c.Path)
	}
	return strings.Join(words, " ")
}

// randomTree has few names and contents, so that two trees share paths and whole
// directories. As bytes, "a.b" sorts between "a" and "a/a".
func randomTree(r *rand.Rand) *manifest.Node {
	l := literal{}
	var fill func(dir string, depth int)
	fill = func(dir string, depth int) {
		for _, name := range []string{"a", "a.b", "\xff"} {
			text := []string{"", "", "", "dir", "dir", "dir", "1", "1", "1*", "-> a"}[r.IntN(10)]
			if l[manifest.Join(dir, name)] = text; text == "dir" && depth < 2 {
				fill(manifest.Join(dir, name), depth+1)
			}
		}
	}
	fill("", 0)
	maps.DeleteFunc(l, func(_, text string) bool { return text == "" })
	return l.tree()
}

func numbered(dir string, n int) literal {
	l := literal{}
	for i := range n {
		l[fmt.Sprint(dir, "/", i)] = fmt.Sprint(i)
	}
	return l
}
