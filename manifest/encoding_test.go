package manifest_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/manifest"
)

var sample = literal{"d/tool": "1*", "d/e/link": "-> ../tool", "empty": "dir", "o": "ignored", "\xff": "2"}

func TestTreeSurvivesEncoding(t *testing.T) {
	tree := sample.tree()
	tree.Find("d/tool").Stat = manifest.Stat{Mtime: -1, Ctime: 2, Inode: 1 << 63, Perm: 0o750, Settled: true}
	data := manifest.AppendTree(nil, tree, true)
	got, err := manifest.DecodeTree(data)
	if err != nil || got.Hash != tree.Hash || got.Find("d/tool").Stat != tree.Find("d/tool").Stat {
		t.Fatalf("the hash or a stat is lost: %v", err)
	}
	if diff := cmp.Diff(entries(tree), entries(got)); diff != "" {
		t.Fatal(diff)
	}
	for size := range data {
		if _, err := manifest.DecodeTree(data[:size]); !errors.Is(err, manifest.ErrMalformed) {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
	}
}

func TestLargeDirectoriesAreDecodedWhole(t *testing.T) {
	l := numbered("a", 2000)
	maps.Copy(l, numbered("a/b", 2000))
	maps.Copy(l, numbered("c", 2000))
	data := manifest.AppendTree(nil, l.tree(), false)
	got, err := manifest.DecodeTree(data)
	if err != nil || !maps.Equal(entries(got), entries(l.tree())) {
		t.Fatalf("the tree differs: %v", err)
	}
	if _, err := manifest.DecodeTree(bytes.Replace(data, []byte("/999/b/"), []byte("/999/0/"), 1)); !errors.Is(err, manifest.ErrMalformed) {
		t.Errorf("names out of order: %v", err)
	}
}

// Baselines are stored in this encoding, and named by this hash.
func TestStoredFormIsPinned(t *testing.T) {
	diff := manifest.AppendDiff(nil, manifest.Empty(), literal{"d/l": "-> t"}.tree())
	if got := hex.EncodeToString(diff); got != "0100020001640201022f6c030174" {
		t.Errorf("a diff is %s", got)
	}
	inner := manifest.Sum([]byte("\x01l\x03\x01t"))
	if got := (literal{"d/l": "-> t", "o": "ignored"}).tree().Hash; got != manifest.Sum(append([]byte("\x01d\x02"), inner[:]...)) {
		t.Errorf("a root hash is %s", got)
	}
}

func TestMovedDirectoryIsOneOperation(t *testing.T) {
	base, moved := numbered("old", 1000).tree(), numbered("deep/new", 1000).tree()
	diff := manifest.AppendDiff(nil, base, moved)
	if got, err := manifest.ApplyDiff(base, diff); err != nil || got.Hash != moved.Hash || len(diff) > 40 {
		t.Errorf("%d bytes, %v", len(diff), err)
	}
}

func TestHostileDiffsAreRefused(t *testing.T) {
	const dir, version = "\x02", "\x01"
	for name, diff := range map[string]string{
		"another version":    "\x02\x00\x00",
		"trailing bytes":     version + "\x00\x00\x00",
		"parent":             version + "\x00\x01\x00\x02.." + dir,
		"absolute":           version + "\x00\x01\x00\x02/a" + dir,
		"unsorted":           version + "\x00\x02\x00\x01b" + dir + "\x00\x01a" + dir,
		"repeated":           version + "\x00\x02\x00\x01a" + dir + "\x01\x00" + dir,
		"no parent":          version + "\x00\x01\x00\x03x/y" + dir,
		"unknown kind":       version + "\x00\x01\x00\x01a\x07",
		"empty link":         version + "\x00\x01\x00\x01a\x03\x00",
		"too many entries":   version + "\x00\x81\xad\xe2\x04",
		"move of a file":     version + "\x01\x00\x01\xff\x00\x01x\x00",
		"move into itself":   version + "\x01\x00\x01d\x01\x02/x\x00",
		"move over the base": version + "\x01\x00\x01d\x00\x05empty\x00",
	} {
		if _, err := manifest.ApplyDiff(sample.tree(), []byte(diff)); !errors.Is(err, manifest.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func wellFormed(t *testing.T, tree *manifest.Node) {
	previous := ""
	for path, n := range tree.All() {
		if !manifest.ValidPath(path) || manifest.ComparePaths(previous, path) >= 0 || n.Kind == manifest.Absent || n.Kind != manifest.Dir && len(n.Children) > 0 {
			t.Fatalf("%q, after %q, is %+v", path, previous, n.Entry)
		}
		previous = path
	}
}

func FuzzApplyDiff(f *testing.F) {
	base := sample.tree()
	f.Add(manifest.AppendDiff(nil, base, literal{"moved/tool": "1*", "moved/e/link": "-> ../tool", "empty": "3", "u": "unreadable"}.tree()))
	f.Add(manifest.AppendDiff(nil, base, manifest.Empty()))
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := manifest.ApplyDiff(base, data)
		if err != nil {
			return
		}
		wellFormed(t, tree)
		again, err := manifest.DecodeTree(manifest.AppendTree(nil, tree, false))
		if err != nil {
			t.Fatal(err)
		}
		if again.SealAll(); again.Hash != tree.Hash {
			t.Fatal("a stale directory hash")
		}
	})
}

func FuzzDecodeTree(f *testing.F) {
	f.Add(manifest.AppendTree(nil, sample.tree(), false))
	f.Add(manifest.AppendTree(nil, sample.tree(), true))
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := manifest.DecodeTree(data)
		if err != nil {
			return
		}
		wellFormed(t, tree)
		encoded := manifest.AppendTree(nil, tree, true)
		if again, err := manifest.DecodeTree(encoded); err != nil || !bytes.Equal(manifest.AppendTree(nil, again, true), encoded) {
			t.Fatalf("the tree does not survive encoding: %v", err)
		}
	})
}
