package tree_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

func TestALargeCommitReplacesOnlyTheOldVersionsAndKeepsTheirModes(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	version := func(content string) manifest.Entry {
		return manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte(content)), Size: int64(len(content))}
	}
	root := t.TempDir()
	w, err := tree.Open(root, t.TempDir())
	must(err)
	defer w.Close()
	txn, cursor := w.Begin(tree.TxnOptions{Tag: "0"}), w.Root.Cursor()
	defer cursor.Close()
	want := map[string]string{}
	var conflicts []delta.Problem
	for i := range 400 {
		path := fmt.Sprintf("%02d/%03d", i/30, i)
		file, mode, content := filepath.Join(root, path), []os.FileMode{0o644, 0o600, 0o666, 0o444}[i%4], "new"
		must(errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("old"), 0o600), os.Chmod(file, mode)))
		must(txn.Put(cursor, delta.Item{Change: manifest.Change{Path: path, Old: version("old"), New: version("new")}}, []byte("new")))
		if i%7 == 0 {
			mode = 0o600
			must(os.Chmod(file, mode))
		}
		if i%14 == 0 {
			content, conflicts = "mine", append(conflicts, delta.Problem{Path: path, Trouble: delta.Conflict})
			must(os.WriteFile(file, []byte(content), 0))
		}
		want[file] = fmt.Sprint(content, mode)
	}
	outcome, err := txn.Commit(t.Context())
	txn.Close(err)
	if must(err); !slices.Equal(outcome.Problems, conflicts) {
		t.Errorf("problems %v", outcome.Problems)
	}
	found, err := filepath.Glob(root + "/*/*")
	if must(err); len(found) != len(want) {
		t.Errorf("%d files", len(found))
	}
	for _, file := range found {
		content, readErr := os.ReadFile(file)
		info, err := os.Stat(file)
		if must(errors.Join(readErr, err)); fmt.Sprint(string(content), info.Mode()) != want[file] {
			t.Errorf("%s is %q %v, want %s", file, content, info.Mode(), want[file])
		}
	}
}

func TestAFileThatIsEditedBeforeItsRenameStaysWhereItIs(t *testing.T) {
	root := t.TempDir()
	old := manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte("old")), Size: 3}
	w, err := tree.Open(root, t.TempDir())
	if err = errors.Join(err, os.WriteFile(root+"/from", []byte("old"), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	txn := w.Begin(tree.TxnOptions{Tag: "0"})
	renames, rest := w.Renames([]manifest.Change{{Path: "from", Old: old}, {Path: "to", New: old}})
	txn.Rename(renames)
	if len(rest) != 1 {
		t.Fatalf("%v are left to stage", rest)
	}
	txn.Add(delta.Item{Change: rest[0]})
	if err := os.WriteFile(root+"/from", []byte("mine"), 0); err != nil {
		t.Fatal(err)
	}
	outcome, err := txn.Commit(t.Context())
	txn.Close(err)
	if p := outcome.Problems; err != nil || len(p) != 2 || p[0].Trouble != delta.Conflict || p[1].Trouble != delta.Unstable {
		t.Errorf("problems %v: %v", p, err)
	}
	if found, _ := filepath.Glob(root + "/*"); !slices.Equal(found, []string{root + "/from"}) {
		t.Errorf("the files are %v", found)
	}
}
