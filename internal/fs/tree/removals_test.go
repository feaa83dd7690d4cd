package tree

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/manifest"
)

var epoch = time.Unix(1_000_000, 0)

// sightingOf returns a scan, begun at the given second, of files whose content is their last letter.
// Its root last changed at second changed, and a file whose name starts with + was made just now.
func sightingOf(names string, changed, began float64) sighting {
	at := func(second float64) time.Time { return epoch.Add(time.Duration(second * float64(time.Second))) }
	var changes []manifest.Change
	for name := range strings.FieldsSeq(names) {
		changes = append(changes, manifest.Change{Path: name, New: manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte(name[len(name)-1:]))}})
	}
	manifest.Sort(changes)
	root := *manifest.ApplyEach(manifest.Empty(), len(changes), func(i int) (*manifest.Change, *manifest.Stat) {
		if changes[i].Path[0] == '+' {
			return &changes[i], &manifest.Stat{Ctime: at(began).UnixNano()}
		}
		return &changes[i], nil
	})
	root.Stat.Ctime = at(changed).UnixNano()
	return sighting{root: &root, began: at(began)}
}

func TestAScanAwaitsTheEndOfARemoval(t *testing.T) {
	base := sightingOf("a b c d e f", 0, 0).root
	for _, row := range []struct {
		name  string
		first sighting
		later []string
	}{
		{"nothing went", sightingOf("a b c d e f", 10, 10), nil},
		{"one file went", sightingOf("a b c d e", 10, 10), nil},
		{"files were renamed", sightingOf("xa xb xc d e f", 10, 10), nil},
		{"files went a while ago", sightingOf("d e f", 9, 10), nil},
		{"files went a moment ago", sightingOf("d e f", 9.8, 10), []string{"d e f"}},
		{"files went a moment ago, and one was written since", sightingOf("+g d e f", 9.8, 10), nil},
		{"files have just stopped going", sightingOf("d e f", 10, 10), []string{"d e f"}},
		{"files go on going", sightingOf("d e f", 10, 10), []string{"e f", "f", "", ""}},
	} {
		last, rest := row.first, row.later
		got, err := awaitRemovals(base, row.first, func(pause time.Duration) (sighting, error) {
			if len(rest) == 0 || len(rest) < len(row.later) && pause != removalQuiet {
				t.Fatalf("%s: a look after %s, with %d to come", row.name, pause, len(rest))
			}
			last, rest = sightingOf(rest[0], 10, 10), rest[1:]
			return last, nil
		})
		if err != nil || len(rest) > 0 || got.root != last.root {
			t.Errorf("%s: %v, with %d looks left", row.name, err, len(rest))
		}
	}
}

func TestAWatchHidesRemovalsUntilTheyStop(t *testing.T) {
	type look struct {
		second        float64
		files, hidden string
	}
	for name, looks := range map[string][]look{
		"one file":             {{1, "b d/c d/e", "a"}, {2, "b d/c d/e", "a"}, {3, "b d/c d/e", ""}},
		"a slow removal":       {{1, "b d/c d/e", "a"}, {2.5, "d/c d/e", "a b"}, {4, "", "a b d d/c d/e"}, {5, "", "a b d d/c d/e"}, {6, "", ""}},
		"a file comes back":    {{1, "b d/c d/e", "a"}, {2, "a b d/c d/e", ""}},
		"renames":              {{1, "xa b x/c x/e", ""}},
		"a file for a folder":  {{1, "a b d", ""}},
		"scratch files go too": {{1, "b d/c d/e", "a"}, {1.5, "+1 b d/c d/e", "a"}, {2.5, "b d/c d/e", "a"}, {3, "b d/c d/e", ""}},
	} {
		base := sightingOf("a b d/c d/e", 0, 0).root
		before, burst := base, removalBurst{}
		for _, l := range looks {
			seen := sightingOf(l.files, l.second, l.second)
			burst.note(before, seen, seen.began)
			var hidden []string
			for _, c := range burst.hidden(base, seen.root) {
				hidden = append(hidden, c.Path)
			}
			if !slices.Equal(hidden, strings.Fields(l.hidden)) {
				t.Errorf("%s, at second %v: hidden are %q, want %q", name, l.second, hidden, l.hidden)
			}
			before = seen.root
		}
	}
}
