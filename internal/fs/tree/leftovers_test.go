package tree_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/manifest"
)

func TestAStagedFileIsRemovedAlthoughItsDirectoryMoved(t *testing.T) {
	for _, killed := range []bool{false, true} {
		root := t.TempDir()
		w, err := tree.Open(root, t.TempDir())
		check.Must(t, errors.Join(err, os.MkdirAll(root+"/old", 0o755), os.WriteFile(root+"/old/a", []byte("1"), 0o644)))
		version := func(content string) manifest.Entry {
			return manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte(content)), Size: 1}
		}
		txn, cursor := w.Begin(tree.TxnOptions{Tag: "0"}), w.Root.Cursor()
		err = txn.Put(cursor, delta.Item{Change: manifest.Change{Path: "old/a", Old: version("1"), New: version("2")}}, []byte("2"))
		cursor.Close()
		check.Must(t, errors.Join(err, os.Rename(root+"/old", root+"/new")))
		if killed {
			w.Sweep("0")
		} else {
			_, err := txn.Commit(t.Context())
			txn.Close(err)
			check.Must(t, err)
		}
		if found, _ := filepath.Glob(root + "/*/*"); len(found) != 1 {
			t.Errorf("killed %v: the directory holds %v", killed, found)
		}
		w.Close()
	}
}
