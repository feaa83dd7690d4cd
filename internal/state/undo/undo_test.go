package undo

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

const day = 24 * time.Hour

var must = check.Must

func deletion(path string) manifest.Change {
	return manifest.Change{Path: path, Old: manifest.Entry{Kind: manifest.File, Size: 3, Hash: manifest.Sum([]byte("old"))}}
}

// pull stores an operation of the given age that deletes names in dir, each of which holds "old".
func pull(t *testing.T, l *Log, age time.Duration, dir string, names ...string) *Operation {
	t.Helper()
	o := &Operation{ID: time.Now().Add(-age).UnixNano(), Kind: "pull"}
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o600))
		o.Writes = append(o.Writes, deletion(name))
	}
	o.Baseline = o.Writes
	workspace, err := tree.Open(dir, t.TempDir())
	must(t, err)
	defer workspace.Close()
	keeper, err := l.Keeper(o)
	must(t, err)
	defer keeper.Close()
	txn := workspace.Begin(tree.TxnOptions{Tag: "0", Keeper: keeper})
	for _, c := range o.Writes {
		txn.Add(delta.Item{Change: c})
	}
	_, err = txn.Commit(t.Context())
	txn.Close(err)
	must(t, err)
	return o
}

func saved(l *Log, o *Operation, name string) string {
	content, _ := os.ReadFile(l.File(o, deletion(name).Reverse()))
	return string(content)
}

func ids(t *testing.T, l *Log) (ids []int64) {
	t.Helper()
	all, err := l.All()
	must(t, err)
	for _, o := range all {
		ids = append(ids, o.ID)
	}
	return ids
}

func TestAWriteToAnotherNameDoesNotReachASavedVersion(t *testing.T) {
	l, dir := Open(t.TempDir()), t.TempDir()
	must(t, os.WriteFile(dir+"/alias", nil, 0o600))
	must(t, os.Link(dir+"/alias", dir+"/linked"))
	o := pull(t, l, 0, dir, "a-twin", "b-twin", "linked")
	must(t, os.WriteFile(dir+"/alias", []byte("new"), 0o600))
	must(t, os.WriteFile(l.File(o, deletion("a-twin").Reverse()), []byte("new"), 0o600))
	if twin, linked := saved(l, o, "b-twin"), saved(l, o, "linked"); twin != "old" || linked != "old" {
		t.Errorf("saved %q and %q", twin, linked)
	}
}

func TestNarrowDropsWhatWasNotMade(t *testing.T) {
	l := Open(t.TempDir())
	o := pull(t, l, 0, t.TempDir(), "a", "b")
	must(t, l.Narrow(o, o.Writes[1:], o.Baseline[1:]))
	all, err := l.All()
	if err != nil || len(all) != 1 || !slices.Equal(all[0].Perms, []uint16{0o600}) || saved(l, o, "a") != "" || saved(l, o, "b") != "old" {
		t.Fatalf("%+v, %v", all, err)
	}
	if bases, _ := l.Bases(); !slices.Equal(bases, []manifest.Hash{deletion("b").Old.Hash}) {
		t.Errorf("the bases are %v", bases)
	}
	if must(t, l.Narrow(o, nil, nil)); len(ids(t, l)) > 0 || saved(l, o, "b") != "" {
		t.Error("an operation that did nothing is kept")
	}
}

func TestExpireKeepsAMonthAndTheLastTen(t *testing.T) {
	for name, c := range map[string]struct{ old, recent, want int }{"few": {3, 0, 3}, "old": {12, 2, KeptAlways}, "recent": {2, 12, 12}} {
		l := Open(t.TempDir())
		var pulls []*Operation
		for i := range c.old + c.recent {
			pulls = append(pulls, pull(t, l, map[bool]time.Duration{true: 40 * day, false: 29 * day}[i < c.old], t.TempDir(), "file"))
			must(t, l.Put(&Operation{ID: pulls[i].ID + 1, Kind: "push", Counts: link.Counts{Added: 1}}, false))
		}
		must(t, l.Expire())
		left := ids(t, l)
		for i, o := range pulls {
			if want := i >= len(pulls)-c.want; slices.Contains(left, o.ID) != want || (saved(l, o, "file") == "old") != want {
				t.Errorf("%s: pull %d of %d: want kept=%v", name, i+1, len(pulls), want)
			}
		}
		if len(left) != c.want+c.recent {
			t.Errorf("%s: %d operations are left", name, len(left))
		}
	}
}

func TestOperationsStayInOrderWhenTheClockGoesBack(t *testing.T) {
	dir := t.TempDir()
	early := pull(t, Open(dir), -365*day, t.TempDir(), "file")
	if next, err := Open(dir).Start("pull"); err != nil || next.ID <= early.ID {
		t.Errorf("%d follows %d: %v", next.ID, early.ID, err)
	}
}

func TestDamageToOneRecordSparesTheOthersAndItsFiles(t *testing.T) {
	dir := t.TempDir()
	l := Open(dir)
	first, second, third := pull(t, l, 0, t.TempDir(), "a"), pull(t, l, 0, t.TempDir(), "b"), pull(t, l, 0, t.TempDir(), "c")
	data, err := os.ReadFile(l.log.Path)
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(l.log.Path, data, 0o600))
	l = Open(dir)
	fourth := pull(t, l, 0, t.TempDir(), "d")
	must(t, l.Trim(time.Now().Add(-Retention), KeptAlways))
	if got := ids(t, l); !slices.Equal(got, []int64{first.ID, third.ID, fourth.ID}) || saved(l, second, "b") != "old" {
		t.Errorf("left %v", got)
	}
}

func FuzzOperation(f *testing.F) {
	changes := []manifest.Change{deletion("a"), deletion("b/c")}
	f.Add(codec.Append(nil, &Operation{ID: 1, Kind: "resolve", Writes: changes, Perms: []uint16{0o644, 0o755}, Baseline: changes, Saved: changes}))
	f.Add(codec.Append(nil, &Operation{Kind: "push", Counts: link.Counts{Added: 1}}))
	l := Open("link")
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Operation
		if codec.Decode(data, &first) != nil {
			return
		}
		for _, version := range first.Kept() {
			if file := l.File(&first, version); filepath.Dir(file) != l.Dir() {
				t.Errorf("a saved file at %s", file)
			}
		}
		if err := codec.Decode(codec.Append(nil, &first), &second); err != nil || !cmp.Equal(first, second, cmpopts.IgnoreTypes(gitsync.Undo{})) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
