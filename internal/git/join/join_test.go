package join

import "testing"

func TestOnlyANewBranchFromTheAgreedCommitIsFollowed(t *testing.T) {
	if !(Parting{}).Follows() {
		t.Error("a new branch is not followed")
	}
	for _, p := range []Parting{{Fork: true}, {Detached: true}, {FollowerMoved: true}, {BuildsElsewhere: true}, {NameTaken: true}} {
		if p.Follows() {
			t.Errorf("%+v is followed", p)
		}
	}
}

func TestHistory(t *testing.T) {
	idle := Side{SameBranch: true, AtAgreed: true, HasAgreed: true, HasSent: true}
	committed := Side{SameBranch: true, HasAgreed: true, HasSent: true}
	ahead := Side{SameBranch: true, HasAgreed: true, HasSent: true, HasOther: true}
	droppedTaken := Side{SameBranch: true, HasSent: true}
	droppedSent := Side{SameBranch: true}
	type verdict struct {
		method                      Method
		localRewrote, remoteRewrote bool
	}
	for name, c := range map[string]struct {
		History
		want verdict
	}{
		"only this side committed":  {History{Local: ahead, Remote: idle}, verdict{method: Stay}},
		"only the remote committed": {History{Local: idle, Remote: ahead}, verdict{method: FastForward}},
		"both committed":            {History{Local: committed, Remote: committed}, verdict{method: Merge}},
		"this side amended, and the remote did nothing": {
			History{Local: droppedSent, Remote: idle, OnlySent: true, Apart: true}, verdict{method: Stay, localRewrote: true}},
		"this side amended, and the remote built on the old commit": {
			History{Local: droppedSent, Remote: committed}, verdict{method: Merge, localRewrote: true}},
		"this side went to another branch": {
			History{Remote: committed, Apart: true}, verdict{method: Merge}},
		"this side amended a mirror's commit": {
			History{Local: droppedTaken, Remote: idle}, verdict{method: Stay}},
		"this side threw a fork's commits away, and asks again": {
			History{Local: droppedTaken, Remote: idle, Apart: true}, verdict{method: Merge}},
		"a mirror amended its own commit": {
			History{Local: idle, Remote: droppedTaken}, verdict{method: Replace, remoteRewrote: true}},
		"a fork amended its own commit": {
			History{Local: idle, Remote: droppedTaken, Apart: true, Redone: true}, verdict{method: Replace, remoteRewrote: true}},
		"a fork amended a commit that was built on": {
			History{Local: committed, Remote: droppedTaken, Apart: true, Redone: true}, verdict{method: Merge, remoteRewrote: true}},
		"a fork amended a commit that was published": {
			History{Local: idle, Remote: droppedTaken, Apart: true, Redone: true, Published: true}, verdict{method: Merge, remoteRewrote: true}},
		"a fork went back to begin another task": {
			History{Local: idle, Remote: droppedTaken, Apart: true}, verdict{method: Merge}},
		"a fork began another task on another branch": {
			History{Local: idle, Remote: Side{HasSent: true}, Apart: true, Redone: true}, verdict{method: Merge}},
		"a mirror amended a sent commit": {
			History{Local: idle, Remote: droppedSent, Redone: true}, verdict{method: Replace}},
		"a fork amended a sent commit": {
			History{Local: idle, Remote: droppedSent, Apart: true, Redone: true}, verdict{method: Merge}},
	} {
		got := verdict{c.Method(), c.LocalRewrote(), c.RemoteRewrote()}
		if got.method == Merge && c.Replaces() {
			got.method = Replace
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestSource(t *testing.T) {
	for name, c := range map[string]struct {
		File
		want Source
	}{
		"the remote committed it":            {File{LocalClean: true, RemoteClean: true, Changed: true, Theirs: true}, Remote},
		"both committed it":                  {File{LocalClean: true, RemoteClean: true, Changed: true}, Joined},
		"only this side committed it":        {File{LocalClean: true, RemoteClean: true}, Keep},
		"and the remote has edited it":       {File{LocalClean: true}, ThreeWay},
		"committed there, edited here":       {File{RemoteClean: true, Changed: true, Theirs: true}, ThreeWay},
		"committed and edited there":         {File{LocalClean: true, Changed: true, Theirs: true}, ThreeWay},
		"added there, and untracked here":    {File{RemoteClean: true, Changed: true, Theirs: true, NewHere: true}, ThreeWay},
		"renamed and edited here":            {File{RemoteClean: true, Changed: true, NewThere: true}, JoinedWithLocal},
		"renamed and edited there":           {File{LocalClean: true, Changed: true, NewHere: true}, JoinedWithRemote},
		"renamed, and edited on both sides":  {File{Changed: true, NewHere: true}, ThreeWay},
		"written by a join that was killed":  {File{RemoteClean: true, Changed: true, Written: true}, Keep},
		"held, so never taken from a commit": {File{LocalClean: true, RemoteClean: true, Changed: true, Held: true}, ThreeWay},
	} {
		if got := c.Source(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestTakesBack(t *testing.T) {
	const base = "a\nb\n\nc\n"
	for name, c := range map[string]struct {
		sent, theirs string
		want         bool
	}{
		"built on":                 {"a\nB\n\nc\n", "a\nBB\n\nc\n", false},
		"dropped, and edited near": {"a\nB\n\nc\n", "A\nb\n\nc\n", true},
		"dropped in part":          {"A\nB\n\nc\n", "AA\nb\n\nc\n", false},
		"only added to":            {base + "d\n", base + "e\n", false},
		"a blank line is back":     {"a\nb\nc\n", "a\nb\nc\n\n", false},
	} {
		if got := TakesBack([]byte(base), []byte(c.sent), []byte(c.theirs)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
