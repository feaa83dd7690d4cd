package decide_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// entry reads "" as absence, a few words as what they name, and other text as a file's content.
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
	case "unstable":
		return manifest.Entry{Kind: manifest.Opaque, Why: manifest.Unstable}
	}
	return manifest.Entry{Kind: manifest.File, Size: int64(len(text)), Hash: manifest.Sum([]byte(text))}
}

// tree reads words of the form path=entry.
func tree(words string) *manifest.Node {
	var changes []manifest.Change
	for word := range strings.FieldsSeq(words) {
		path, text, _ := strings.Cut(word, "=")
		changes = append(changes, manifest.Change{Path: path, New: entry(text)})
	}
	manifest.Sort(changes)
	return manifest.Apply(manifest.Empty(), changes)
}

func join[T any](items []T, word func(T) string) string {
	var words []string
	for _, item := range items {
		words = append(words, word(item))
	}
	return strings.Join(words, " ")
}

func paths(changes []manifest.Change) string {
	return join(changes, func(c manifest.Change) string { return c.Path })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// cases returns the cases of three trees. The paths in merging can be merged.
func cases(base, local, remote string, merging ...string) []decide.Case {
	var all []decide.Case
	for _, step := range manifest.Plan(manifest.Diff(tree(base), tree(remote)), tree(local)) {
		c := decide.Case{Step: step}
		if decide.Within(c.Path, merging) {
			merged := entry("merged")
			c.Merged = &merged
		}
		all = append(all, c)
	}
	return all
}

func TestAdmit(t *testing.T) {
	for _, row := range []struct {
		name, old, now string
		scope          decide.Scope
		keepFiles      bool
		want           decide.Admission
	}{
		{"an edit", "1", "2", decide.Selected, false, decide.Admitted},
		{"asked for", "", "2", decide.Requested, false, decide.Admitted},
		{"barred", "1", "2", decide.Barred, false, decide.Dropped},
		{"a barred removal is not counted as spared", "1", "", decide.Barred, true, decide.Dropped},
		{"a new ignored file", "", "1", decide.Unselected, false, decide.Unwanted},
		{"a frozen file", "1", "2", decide.Unselected, false, decide.Dropped},
		{"a removal", "1", "", decide.Selected, false, decide.Admitted},
		{"a removal, with files kept", "1", "", decide.Selected, true, decide.Spared},
		{"a file gives way, with files kept", "1", "dir", decide.Selected, true, decide.Spared},
		{"a directory goes, with files kept", "dir", "", decide.Selected, true, decide.Dropped},
		{"an edit, with files kept", "1", "2", decide.Selected, true, decide.Admitted},
		{"unreadable is no removal", "1", "unreadable", decide.Selected, true, decide.Uncarriable},
	} {
		c := manifest.Change{Path: "p", Old: entry(row.old), New: entry(row.now)}
		equal(t, row.name, decide.Admit(c, row.scope, row.keepFiles), row.want)
	}
}

func TestIncoming(t *testing.T) {
	for _, row := range []struct{ name, base, remote, admitted, hidden, want string }{
		{"an unselected directory comes with a file in it", "k=1", "k=1 d/a=1 d/b=1", "d/a", "", "d d/a"},
		{"a directory stays away with its files", "k=1", "k=1 d/a=1", "d", "", ""},
		{"an empty directory comes", "k=1", "k=1 d/e=dir", "d d/e", "", "d d/e"},
		{"a directory made for a secret stays away", "k=1", "k=1 d=dir", "d", "d/.env", ""},
		{"a directory stays while a file in it does", "d/a=1 d/b=1", "", "d d/a", "", "d/a"},
	} {
		admitted := map[string]bool{}
		for path := range strings.FieldsSeq(row.admitted) {
			admitted[path] = true
		}
		remote := tree(row.remote)
		got := decide.Incoming(manifest.Diff(tree(row.base), remote), admitted, remote, strings.Fields(row.hidden))
		equal(t, row.name, paths(got), row.want)
	}
}

func TestSituations(t *testing.T) {
	merged := entry("merged")
	for _, row := range []struct {
		name, local string
		facts       decide.Case
		want        decide.Situation
		cause       link.Cause
		objection   decide.Objection
	}{
		{name: "unchanged here", local: "base", want: decide.RemoteOnly},
		{name: "changed alike, though held", local: "theirs", facts: decide.Case{Held: "a hook"}, want: decide.Agreed},
		{name: "changed here too", local: "ours", want: decide.BothChanged, cause: link.Conflict},
		{name: "merged", local: "ours", facts: decide.Case{Merged: &merged}, want: decide.Merges},
		{name: "a discard", local: "base", facts: decide.Case{Discards: true}, want: decide.Discarding, cause: link.Discarded},
		{name: "a discard is not merged", local: "ours", facts: decide.Case{Discards: true, Merged: &merged}, want: decide.Discarding, cause: link.Discarded},
		{name: "a discard does not hide a hold", local: "base", facts: decide.Case{Discards: true, Held: "a hook"}, want: decide.Held, cause: link.Held, objection: decide.NotShown},
		{name: "held is not merged", local: "ours", facts: decide.Case{Held: "a hook", Merged: &merged}, want: decide.Held, cause: link.Held, objection: decide.NotShown},
		{name: "a twin", local: "base", facts: decide.Case{Twin: true}, want: decide.NameTaken, cause: link.Conflict, objection: decide.NameClash},
		{name: "an ignored file differs", local: "ours", facts: decide.Case{Unselected: true}, want: decide.Occupied, cause: link.Blocked, objection: decide.InTheWay},
		{name: "an ignored file is as it came", local: "base", facts: decide.Case{Unselected: true}, want: decide.RemoteOnly},
		{name: "unreadable", local: "unreadable", want: decide.LocalUnreadable, cause: link.Unwritable, objection: decide.InTheWay},
		{name: "unstable", local: "unstable", want: decide.LocalUnstable, cause: link.Unstable, objection: decide.InTheWay},
	} {
		c := row.facts
		c.Step = cases("p=base", "p="+row.local, "p=theirs")[0].Step
		equal(t, row.name, c.Situation(), row.want)
		equal(t, row.name, c.Cause(), row.cause)
		equal(t, row.name, c.Objection(nil), row.objection)
	}
}

func TestOnlyTheShownVersionMayBeTaken(t *testing.T) {
	c := cases("p=base", "p=base", "p=theirs")[0]
	c.Held = "a hook"
	equal(t, "shown", c.Objection([]manifest.Change{c.Change}), decide.NoObjection)
	equal(t, "another", c.Objection([]manifest.Change{{Path: "p", New: entry("other")}}), decide.ChangedSinceShown)
}

func TestPull(t *testing.T) {
	for _, row := range []struct{ name, base, local, remote, writes, baseline, problems, toPush string }{
		{"each side its own", "a=1 b=1", "a=2 b=1", "a=1 b=2", "b", "b", "", "a"},
		{"alike", "a=1", "a=2", "a=2", "", "a", "", ""},
		{"a conflict leaves the rest", "a=1 b=1", "a=2 b=1", "a=3 b=3", "b", "b", "a", ""},
		{"a merge is still to be pushed", "m=1", "m=2", "m=3", "m", "m", "", "m"},
		{"a merge that adds nothing is not written", "m=1", "m=merged", "m=3", "", "m", "", "m"},
		{"a directory stays for a conflict", "d/a=1 d/b=1", "d/a=2 d/b=1", "", "d/b", "d/b", "d/a", ""},
		{"a directory speaks for its contents", "k=1", "k=1 d=1", "k=1 d/a=1 d/b=1", "", "", "d", ""},
		{"nothing goes below a remote file", "d/a=1", "d/a=1 d/b=1", "d=1", "d/a", "d/a", "d", ""},
	} {
		plan := decide.Pull(cases(row.base, row.local, row.remote, "m"))
		equal(t, row.name+": writes", paths(plan.Writes), row.writes)
		equal(t, row.name+": baseline", paths(plan.Baseline), row.baseline)
		equal(t, row.name+": problems", join(plan.Problems, func(p link.Problem) string { return string(p.Path) }), row.problems)
		equal(t, row.name+": to push", paths(plan.Unopposed(manifest.Diff(tree(row.base), tree(row.local)))), row.toPush)
	}
}

func TestConflicts(t *testing.T) {
	for _, row := range []struct{ name, base, local, remote, want string }{
		{"unchanged there", "a=1", "a=2", "a=1", ""},
		{"changed there", "a=1", "a=2", "a=3", "a"},
		{"an ignored file has the name", "k=1", "k=1 a=1", "k=1 a=ignored", "a"},
		{"a directory holds ignored files", "d/a=1", "d=1", "d/a=1 d/o=ignored", "d"},
		{"both took the directory away", "k=1 d/a=1", "k=1 d=1", "k=1", ""},
		{"a move takes an edit along", "d/a=1", "e/a=1", "d/a=2", ""},
	} {
		changes := manifest.Diff(tree(row.base), tree(row.local))
		moves, _ := manifest.Moves(tree(row.base), changes)
		got := decide.Conflicts(changes, moves, tree(row.remote))
		equal(t, row.name, join(got, func(s manifest.Step) string { return s.Path }), row.want)
	}
}

func TestFrozen(t *testing.T) {
	removal := manifest.Change{Path: "d/a", Old: entry("1")}
	equal(t, "selected", decide.Frozen(removal, true, tree("")), false)
	equal(t, "unselected", decide.Frozen(removal, false, tree("")), true)
	equal(t, "its directory is a file now", decide.Frozen(removal, false, tree("d=1")), false)
}

func TestChoose(t *testing.T) {
	plan := decide.Pull(cases("d/a=1 d/m=1 e/m=1 f/a=1", "d/a=2 d/m=2 e/m=2 f/a=1 f/new=1", "d/a=3 d/m=3 e/m=3 f=1", "d/m", "e/m"))
	for _, row := range []struct{ asked, chosen, unmatched string }{
		{"", "d/a f", ""},
		{"d", "d/a", ""},
		{"d d/a d/m", "d/a d/m", ""},
		{"e", "e/m", ""},
		{"f/new", "f", ""},
		{"d/a other", "d/a", "other"},
	} {
		chosen, unmatched := plan.Choose(strings.Fields(row.asked))
		equal(t, row.asked, join(chosen, func(c decide.Case) string { return c.Path }), row.chosen)
		equal(t, row.asked, strings.Join(unmatched, " "), row.unmatched)
	}
}

// Whatever the three trees, a path that a push refuses is one that resolve accepts.
func TestResolveAcceptsEveryConflictOfAPush(t *testing.T) {
	shapes := []string{"", "p=1", "p=2", "p=3", "p=dir", "p/a=1", "p/a=2", "p/b=1", "p/a=1 p/b=1", "p/a/x=1", "p/a/x=2 p/b=2"}
	for _, base := range shapes {
		for _, local := range shapes {
			for _, remote := range shapes {
				plan := decide.Pull(cases("k=1 "+base, "k=1 "+local, "k=1 "+remote))
				outgoing := manifest.Diff(tree("k=1 "+base), tree("k=1 "+local))
				for _, conflict := range decide.Conflicts(outgoing, nil, tree("k=1 "+remote)) {
					if _, unmatched := plan.Choose([]string{conflict.Path}); len(unmatched) > 0 {
						t.Errorf("base %q, local %q, remote %q: resolve denies %s", base, local, remote, conflict.Path)
					}
				}
			}
		}
	}
}
