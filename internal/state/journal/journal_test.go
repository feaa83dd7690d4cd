package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/manifest"
)

var must = check.Must

func file(content string) manifest.Entry {
	return manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum([]byte(content))}
}

// version returns a tree of count files, all of which differ from those of other versions.
func version(n, count int) *manifest.Node {
	changes := make([]manifest.Change, count)
	for i := range changes {
		changes[i] = manifest.Change{Path: fmt.Sprintf("dir/%06d", i), New: file(fmt.Sprint(n))}
	}
	return manifest.Apply(manifest.Empty(), changes)
}

type state struct {
	tree       manifest.Hash
	generation Generation
}

func stateOf(j *Journal) state { return state{j.Tree.Hash, j.Generation} }

func open(t testing.TB, dir string) *Journal {
	t.Helper()
	j, err := Open(dir, nil)
	must(t, err)
	return j
}

func knowing(trees ...*manifest.Node) Known {
	return func(root manifest.Hash) *manifest.Node {
		if i := slices.IndexFunc(trees, func(tree *manifest.Node) bool { return tree.Hash == root }); i >= 0 {
			return trees[i]
		}
		return nil
	}
}

// lived returns a journal that advanced four times, with a snapshot after the second, and each state that it had.
func lived(t testing.TB) (*Journal, []state) {
	j := open(t, t.TempDir())
	states := []state{stateOf(j)}
	for n := 1; n <= 4; n++ {
		must(t, j.Advance(j.Generation.Next(), version(n, n)))
		if states = append(states, stateOf(j)); n == 2 {
			must(t, j.Snapshot())
		}
	}
	return j, states
}

func TestAnotherReaderFollows(t *testing.T) {
	for name, open := range map[string]func(string, Known) (*Journal, error){"host": Open, "cache": OpenCache} {
		dir := t.TempDir()
		writer, _ := open(dir, nil)
		reader, _ := open(dir, nil)
		// The large versions bring on a snapshot.
		for n, count := range []int{1, 2, 4000, 4000, 3, 0, 1} {
			must(t, writer.Advance(writer.Generation.Next(), version(n, count)))
			must(t, reader.Refresh())
			fresh, err := open(dir, nil)
			if want := stateOf(writer); err != nil || stateOf(reader) != want || stateOf(fresh) != want || Glance(dir).Hash != want.tree {
				t.Fatalf("%s: readers differ from the writer at version %d: %v", name, n, err)
			}
			spared, err := open(dir, knowing(writer.Tree))
			if err != nil || spared.Tree != writer.Tree || spared.Generation != writer.Generation || spared.Position() != writer.Position() {
				t.Fatalf("%s: a reader that knows version %d differs, or read it again: %v", name, n, err)
			}
			if misled, err := open(dir, knowing(version(n+1, 1))); err != nil || stateOf(misled) != stateOf(writer) {
				t.Fatalf("%s: a reader that knows another tree than version %d differs: %v", name, n, err)
			}
		}
		if writer.snapshot == nil {
			t.Errorf("%s: no snapshot", name)
		}
	}
}

func TestManySmallAdvancesBringOnASnapshot(t *testing.T) {
	dir := t.TempDir()
	j, _ := OpenCache(dir, nil)
	for n := range snapshotRecords + 10 {
		if n == snapshotRecords/2 {
			j, _ = OpenCache(dir, knowing(j.Tree))
		}
		must(t, j.Advance(Generation{}, version(n, 1)))
	}
	if again, err := OpenCache(dir, nil); err != nil || again.uncovered != 9 || again.Tree.Hash != j.Tree.Hash {
		t.Errorf("%d records to replay: %v", again.uncovered, err)
	}
}

func TestThePastCanBeRebuilt(t *testing.T) {
	j, states := lived(t)
	passed := j.Generation.Next()
	must(t, j.AdvanceBy(Record{Generation: passed.Next(), Passed: []Generation{passed}, Changes: manifest.Diff(j.Tree, version(5, 1))}, version(5, 1)))
	for _, s := range append(states[1:], state{j.Tree.Hash, passed}) {
		past, err := j.At(s.generation)
		if err != nil || past == nil || past.Tree.Hash != s.tree || !slices.ContainsFunc(past.Seen["dir/000000"], file("5").Same) {
			t.Errorf("generation %d: %v, %v", s.generation.Counter, past, err)
		}
	}
	if tree, err := j.Recent(states[2].tree); err != nil || tree.Hash != states[2].tree {
		t.Errorf("a recent tree: %v, %v", tree, err)
	}
	if past, err := j.At(states[1].generation.Next()); past != nil || err != nil {
		t.Errorf("a generation with a known counter and another nonce: %v, %v", past, err)
	}
}

// A tree with another tree's generation would make the remote's files read as edits.
func TestDamageLeavesAStateThatTheJournalReallyHad(t *testing.T) {
	j, states := lived(t)
	intact := map[string][]byte{}
	for _, name := range []string{"journal", "baseline"} {
		intact[name], _ = os.ReadFile(filepath.Join(j.dir, name))
	}
	for name, data := range intact {
		for at := 0; at < len(data); at += 37 {
			flipped := slices.Clone(data)
			flipped[at] ^= 1
			for _, damaged := range [][]byte{data[:at], flipped} {
				for name, data := range intact {
					must(t, os.WriteFile(filepath.Join(j.dir, name), data, 0o600))
				}
				must(t, os.WriteFile(filepath.Join(j.dir, name), damaged, 0o600))
				got := open(t, j.dir)
				spared, err := Open(j.dir, knowing(version(1, 1), version(2, 2), version(3, 3), version(4, 4)))
				if err != nil || stateOf(spared) != stateOf(got) {
					t.Fatalf("%s damaged at %d: knowing the trees gives another state: %v", name, at, err)
				}
				if n := slices.Index(states, stateOf(got)); n < 2 || name == "baseline" && n != 4 {
					t.Fatalf("%s damaged at %d: state %d", name, at, n)
				}
				must(t, got.Advance(got.Generation.Next(), version(9, 2)))
				if stateOf(open(t, j.dir)) != stateOf(got) {
					t.Fatalf("%s damaged at %d: the next advance was lost", name, at)
				}
			}
		}
	}
}

// An open intent is known by its position, so a first record that never got there must not move that.
func TestATornRecordLeavesThePosition(t *testing.T) {
	j := open(t, t.TempDir())
	before := j.Position()
	must(t, j.Advance(j.Generation.Next(), version(1, 1)))
	must(t, os.Truncate(j.log.Path, j.log.End-1))
	if torn := open(t, j.dir).Position(); torn != before || j.Position() <= before {
		t.Errorf("from %d to %d, and %d when torn", before, j.Position(), torn)
	}
}

func FuzzStored(f *testing.F) {
	tree := version(1, 2)
	record := Record{Passed: []Generation{{Counter: 1}}, Changes: manifest.Diff(nil, tree)}
	f.Add(manifest.AppendTree(nil, tree, false), codec.Append(nil, &record))
	slices.Reverse(record.Changes)
	f.Add([]byte{}, codec.Append(nil, &record))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, snapshot, record []byte) {
		path := filepath.Join(dir, "baseline")
		if must(t, os.RemoveAll(path)); len(snapshot) > 0 {
			must(t, snapshotFormat.WriteCache(path, codec.Append(nil, new(Journal).head(new(Record))), snapshot))
		}
		must(t, (&durable.Log{Format: logFormat, Path: filepath.Join(dir, "journal")}).Append(record, false))
		j, err := OpenCache(dir, nil)
		if err != nil {
			return
		}
		if _, err := manifest.DecodeTree(manifest.AppendTree(nil, j.Tree, false)); err != nil {
			t.Errorf("the baseline is no tree: %v", err)
		}
	})
}
