package tree_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

func TestAStagedFileIsRemovedAlthoughItsDirectoryMoved(t *testing.T) {
	for name, end := range map[string]func(*tree.Workspace, *tree.Txn) error{
		"during the transfer": func(_ *tree.Workspace, txn *tree.Txn) error {
			_, err := txn.Commit(t.Context())
			txn.Close(err)
			return err
		},
		"after a kill": func(w *tree.Workspace, _ *tree.Txn) error {
			w.Sweep("0")
			return nil
		},
	} {
		root := t.TempDir()
		w, err := tree.Open(root, t.TempDir())
		if err = errors.Join(err, os.MkdirAll(root+"/old", 0o755), os.WriteFile(root+"/old/a", []byte("1"), 0o644)); err != nil {
			t.Fatal(err)
		}
		version := func(content string) manifest.Entry {
			return manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte(content)), Size: 1}
		}
		txn, cursor := w.Begin(tree.TxnOptions{Tag: "0"}), w.Root.Cursor()
		err = txn.Put(cursor, delta.Item{Change: manifest.Change{Path: "old/a", Old: version("1"), New: version("2")}}, []byte("2"))
		cursor.Close()
		if err = errors.Join(err, os.Rename(root+"/old", root+"/new"), end(w, txn)); err != nil {
			t.Fatal(err)
		}
		if found, _ := filepath.Glob(root + "/*/*"); len(found) != 1 {
			t.Errorf("moved %s, the directory holds %v", name, found)
		}
		w.Close()
	}
}
