package manifest_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/manifest"
)

func TestDiff(t *testing.T) {
	for _, c := range []struct {
		name          string
		base, current literal
		want          string
	}{
		{"same", literal{"d/a": "1"}, literal{"d/a": "1"}, ""},
		{"content, mode and target", literal{"a": "1", "b": "1", "c": "-> a"}, literal{"a": "2", "b": "1*", "c": "-> b"}, "~a ~b ~c"},
		{"directory before its contents", nil, literal{"a.b": "1", "a/a": "1"}, "+a +a/a +a.b"},
		{"file becomes directory", literal{"x": "1"}, literal{"x/x": "1"}, "~x +x/x"},
		{"directory becomes file", literal{"x/x": "1"}, literal{"x": "1"}, "~x -x/x"},
		{"unreadable is no deletion", literal{"d/a": "1"}, literal{"d": "unreadable"}, "~d"},
		{"newly ignored is no deletion", literal{"d/a": "1"}, literal{"d": "ignored"}, "~d"},
		{"new and ignored", literal{"a": "1"}, literal{"a": "1", "b": "ignored"}, ""},
		{"new and unreadable", literal{"a": "1"}, literal{"a": "1", "b": "unreadable"}, "+b"},
		{"only ignored contents", literal{"a": "1"}, literal{"a": "1", "d/e/o": "ignored"}, ""},
		{"only ignored contents, at first", nil, literal{"d/o": "ignored"}, "+d"},
		{"empty directory", literal{"a": "1"}, literal{"a": "1", "d": "dir"}, "+d"},
	} {
		if got := summary(manifest.Diff(c.base.tree(), c.current.tree())); got != c.want {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}

func TestChangesLeadThereAndBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		base, current := randomTree(r), randomTree(r)
		before := entries(base)
		changes := manifest.Diff(base, current)
		if got := manifest.Apply(base, changes); got.Hash != current.Hash || !maps.Equal(entries(got), entries(current)) {
			t.Fatalf("%s does not lead to the current tree", summary(changes))
		}
		if !maps.Equal(entries(base), before) || (base.Hash == current.Hash) != maps.Equal(before, entries(current)) {
			t.Fatalf("after %s, the base has changed, or the hashes mislead", summary(changes))
		}
		moves, spelled := manifest.Moves(base, slices.Clone(changes))
		for _, m := range moves {
			spelled = append(spelled, m.Changes(base)...)
		}
		if manifest.Sort(spelled); !manifest.ValidMoves(base, moves) || !slices.Equal(spelled, changes) {
			t.Fatalf("with the moves %v, %s became %s", moves, summary(changes), summary(spelled))
		}
		if got, err := manifest.ApplyDiff(base, manifest.AppendDiff(nil, base, current)); err != nil || got.Hash != current.Hash {
			t.Fatalf("%s does not survive encoding: %v", summary(changes), err)
		}
		for i, c := range changes {
			changes[i] = c.Reverse()
		}
		if manifest.Apply(current, changes).Hash != base.Hash {
			t.Fatalf("%s does not lead back", summary(changes))
		}
	}
}

func TestADiffStopsWhereItsReaderDoes(t *testing.T) {
	base, current := literal{"a": "1"}.tree(), literal{"d/b": "1", "d/c": "1", "e": "1"}.tree()
	var read []manifest.Change
	for c := range manifest.DiffSeq(base, current) {
		if read = append(read, c); c.Path == "d" {
			break
		}
	}
	if got := summary(read); got != "-a +d" {
		t.Errorf("%q", got)
	}
}

func TestApplyLikeSharesOnlyWhatIsTheSame(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 2000 {
		base, current := randomTree(r), randomTree(r)
		changes := manifest.Diff(base, current)
		// An ignored entry changes no hash, and must not come along.
		ignored := manifest.Change{Path: []string{"x", "a/x", "a/a/x"}[r.IntN(3)], New: entry("ignored")}
		for _, like := range []*manifest.Node{randomTree(r), current, manifest.Apply(current, []manifest.Change{ignored})} {
			before := entries(like)
			got := manifest.ApplyLike(base, like, changes)
			if got.Hash != current.Hash || !maps.Equal(entries(got), entries(current)) || !maps.Equal(entries(like), before) {
				t.Fatalf("%s does not lead to the current tree, or changed the one like it", summary(changes))
			}
		}
		if got := manifest.ApplyLike(manifest.Empty(), current, manifest.Diff(nil, current)); !got.SameChildren(current) {
			t.Fatalf("a second copy was made of %v", entries(current))
		}
	}
}

func TestWithoutDropsWhatDependsOnAChange(t *testing.T) {
	base, current := literal{"gone/a": "1", "gone/b": "1"}.tree(), literal{"new/a": "2", "new/b": "2"}.tree()
	for path, want := range map[string]string{
		"gone/a": "-gone/b +new +new/a +new/b",
		"new":    "-gone -gone/a -gone/b",
		"new/a":  "-gone -gone/a -gone/b +new +new/b",
	} {
		if got := summary(manifest.Without(manifest.Diff(base, current), func(c manifest.Change) bool { return c.Path == path })); got != want {
			t.Errorf("without %s: %q, want %q", path, got, want)
		}
	}
}

func TestRemovalsLeaveRenamesAside(t *testing.T) {
	base := literal{"renamed": "1", "twin": "1", "link": "-> a", "now-dir": "2", "d/deleted": "3", "edited": "4"}
	current := literal{"new-name": "1", "new-link": "-> a", "now-dir": "dir", "edited": "3"}
	if got := manifest.Removals(manifest.Diff(base.tree(), current.tree())); got != 3 {
		t.Errorf("%d removals, want twin, now-dir and d/deleted", got)
	}
}

func TestRenames(t *testing.T) {
	base := literal{"a": "1", "b": "1", "tool": "2", "empty": "", "stays": "3", "gone": "4", "replaced": "5"}
	current := literal{"x": "1", "y": "1", "z": "1", "runs": "2*", "blank": "", "stays": "3", "copy": "3", "replaced": "4"}
	got := manifest.Renames(manifest.Diff(base.tree(), current.tree()))
	if want := map[string]string{"x": "a", "y": "b"}; !maps.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		name                   string
		base, sender, receiver literal
		want                   string
	}{
		{"one side", literal{"a": "1"}, literal{"a": "2"}, literal{"a": "1"}, "take"},
		{"same edit", literal{"a": "1"}, literal{"a": "2"}, literal{"a": "2"}, "agree"},
		{"same deletion", literal{"a": "1"}, nil, nil, "agree"},
		{"two edits", literal{"a": "1"}, literal{"a": "2"}, literal{"a": "3"}, "clash"},
		{"edit and mode", literal{"a": "1"}, literal{"a": "2"}, literal{"a": "1*"}, "clash"},
		{"edit and deletion", literal{"a": "1"}, literal{"a": "2"}, nil, "clash"},
		{"deletion and edit", literal{"a": "1"}, nil, literal{"a": "2"}, "clash"},
		{"two new directories", nil, literal{"d/a": "1"}, literal{"d/b": "1"}, "agree take"},
		{"new directory and new file", nil, literal{"x/a": "1"}, literal{"x": "1"}, "clash clash"},
		{"file becomes directory", literal{"x": "1"}, literal{"x/a": "1"}, literal{"x": "1"}, "take take"},
		{"directory that gained a file becomes one", literal{"x/a": "1"}, literal{"x": "1"}, literal{"x/a": "1", "x/b": "1"}, "clash take"},
		{"new file below what became one", literal{"x/a": "1"}, literal{"x/a": "1", "x/b": "1"}, literal{"x": "1"}, "clash"},
		{"opaque receiver", literal{"d/a": "1"}, literal{"d/a": "2"}, literal{"d": "unreadable"}, "skip"},
		{"opaque sender", literal{"a": "1"}, literal{"a": "unreadable"}, literal{"a": "1"}, "skip"},
	} {
		var got []string
		for _, step := range manifest.Plan(manifest.Diff(c.base.tree(), c.sender.tree()), c.receiver.tree()) {
			got = append(got, actions[step.Action])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
	}
}

var actions = map[manifest.Action]string{manifest.Take: "take", manifest.Agree: "agree", manifest.Clash: "clash", manifest.Skip: "skip"}

func TestPlanNeverTakesOverAnEdit(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 2000 {
		base, sender, receiver := randomTree(r), randomTree(r), randomTree(r)
		changes := manifest.Diff(base, sender)
		left := map[string]bool{}
		for _, step := range manifest.Plan(changes, receiver) {
			left[step.Path] = step.Action == manifest.Clash
		}
		// On a disk, a directory that is not empty stays.
		taken := manifest.Without(changes, func(c manifest.Change) bool { return left[c.Path] || c.RemovesDir() && c.New.Kind == manifest.Absent })
		after := manifest.Apply(receiver, taken)
		for _, edit := range manifest.Diff(base, receiver) {
			if edit.New.IsLeaf() && after.At(edit.Path) != edit.New {
				t.Fatalf("%s loses the receiver's %q", summary(taken), edit.Path)
			}
		}
	}
}

func TestValidPath(t *testing.T) {
	deepest := strings.Repeat("d/", manifest.MaxDepth-1) + "f"
	for path, want := range map[string]bool{
		"a": true, "a/b": true, "...": true, "-\n\xff": true, `a\..\b`: true, deepest: true,
		"": false, ".": false, "..": false, "/a": false, "a/": false, "a//b": false, "a/../b": false, "a\x00": false,
		"d/" + deepest: false, strings.Repeat("n", manifest.MaxName+1): false, strings.Repeat(strings.Repeat("n", 255)+"/", 64) + "f": false,
	} {
		if manifest.ValidPath(path) != want {
			t.Errorf("ValidPath(%.40q) is %v", path, !want)
		}
	}
	if parent, _ := manifest.Split(deepest); !manifest.HasRoom(parent) || manifest.HasRoom(deepest) {
		t.Error("the last directory with room is not the one that holds the deepest path")
	}
}

func TestCarriedDropsOpaqueEntriesAndSharesTheRest(t *testing.T) {
	tree := literal{"a/kept": "1", "b/c/hidden": "ignored", "b/kept": "2", "locked": "unreadable"}.tree()
	carried, want := tree.Carried(), literal{"a/kept": "1", "b/c": "dir", "b/kept": "2"}.tree()
	if carried.Hash != want.Hash || carried.Totals() != want.Totals() {
		t.Errorf("got %v", manifest.Diff(nil, carried))
	}
	if carried.Find("a/kept") != tree.Find("a/kept") || tree.Totals().Opaque != 2 {
		t.Error("an untouched directory was copied, or the tree itself was changed")
	}
}
