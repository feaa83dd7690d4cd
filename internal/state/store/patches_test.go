package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/manifest"
)

func revision(n int) []byte {
	return fmt.Appendf(bytes.Repeat([]byte("a line\n"), 1000), "revision %d\n", n)
}

// keepRevision reports whether revision n was kept as a patch against the one before.
func keepRevision(s *Store, n int) bool {
	defer s.Close()
	batch := s.Batch()
	defer batch.Flush()
	old, now := revision(n-1), revision(n)
	entry := manifest.Entry{Hash: manifest.Sum(now), Size: int64(len(now))}
	if batch.AddPatch(entry, manifest.Sum(old), patch.Diff(nil, old, now)) {
		return true
	}
	batch.Add(entry.Hash, now)
	return false
}

func TestARunOfPatchesIsBounded(t *testing.T) {
	s := Open(t.TempDir())
	for n := range 3 * maxPatches {
		if patched := keepRevision(s, n); patched != (n%(maxPatches+1) != 0) {
			t.Errorf("revision %d: patched is %v", n, patched)
		}
		if got, _ := s.Get(manifest.Sum(revision(n))); !bytes.Equal(got, revision(n)) {
			t.Errorf("revision %d is not read back", n)
		}
	}
}

func TestTrimKeepsWhatAPinnedPatchNeeds(t *testing.T) {
	dir := t.TempDir()
	s := Open(dir)
	for n := range maxPatches + 1 {
		keepRevision(s, n)
		// A full pack makes the next revision start another.
		packs := s.packs()
		if err := os.Truncate(filepath.Join(dir, packs[len(packs)-1]+packSuffix), packSize); err != nil {
			t.Fatal(err)
		}
	}
	pinned := manifest.Sum(revision(2))
	s.Trim(0, func(hash manifest.Hash) bool { return hash == pinned })
	if _, ok := s.Get(pinned); !ok || s.Has(manifest.Sum(revision(3))) {
		t.Errorf("the pinned revision is kept: %v; a later one: %v", ok, s.Has(manifest.Sum(revision(3))))
	}
}
