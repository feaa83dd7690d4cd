package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/manifest"
)

var must = check.Must

var noise = check.Noise

// add keeps contents as one block.
func add(s *Store, contents ...[]byte) {
	batch := s.Batch()
	for _, content := range contents {
		batch.Add(manifest.Sum(content), content)
	}
	batch.Flush()
}

func has(t testing.TB, s *Store, content []byte) bool {
	t.Helper()
	got, ok := s.Get(manifest.Sum(content))
	if ok && !bytes.Equal(got, content) {
		t.Fatalf("got %d wrong bytes", len(got))
	}
	return ok
}

func TestWritersAtOnceSeeEachOther(t *testing.T) {
	dir := t.TempDir()
	one, two := Open(dir), Open(dir)
	add(one, noise(1, 10), noise(2, MaxFile), noise(3, MaxFile+1))
	add(two, noise(4, 10))
	for _, s := range []*Store{one, two} {
		s.Close()
		if !has(t, s, nil) || !has(t, s, noise(1, 10)) || !has(t, s, noise(2, MaxFile)) || !has(t, s, noise(4, 10)) {
			t.Error("a file is missing")
		}
		if has(t, s, noise(3, MaxFile+1)) || has(t, s, noise(5, 10)) {
			t.Error("it has a file that it should not")
		}
	}
}

func TestDamageCostsOnlyTheFileThatItHits(t *testing.T) {
	for _, suffix := range []string{packSuffix, indexSuffix} {
		s := Open(t.TempDir())
		for seed := range byte(3) {
			add(s, noise(seed, 100))
		}
		s.Close()
		path := filepath.Join(s.dir, s.packs()[0]+suffix)
		data, err := os.ReadFile(path)
		must(t, err)
		data[len(data)/2] ^= 1
		must(t, os.WriteFile(path, data, 0o600))
		s = Open(s.dir)
		if got := fmt.Sprint(has(t, s, noise(0, 100)), has(t, s, noise(1, 100)), has(t, s, noise(2, 100))); got != "true false true" {
			t.Errorf("%s: %s", suffix, got)
		}
		add(s, noise(1, 100))
		if s.Close(); !has(t, s, noise(1, 100)) {
			t.Errorf("%s: the file cannot be added again", suffix)
		}
	}
}

func TestTrimKeepsWhatIsPinned(t *testing.T) {
	s := Open(t.TempDir())
	kept, dropped := noise(1, 1000), noise(2, 100_000)
	add(s, kept, dropped)
	for _, content := range [][]byte{kept, dropped} {
		s.AddSignature(manifest.Sum(content), new(patch.Signature))
	}
	must(t, os.WriteFile(filepath.Join(s.dir, "packless"+indexSuffix), dropped, 0o600))
	pinned := func(hash manifest.Hash) bool { return hash == manifest.Sum(kept) }
	if s.Trim(Limit, pinned); !has(t, s, dropped) {
		t.Error("a store within its limit was trimmed")
	}
	s.Trim(0, pinned)
	if !has(t, s, kept) || s.Signature(manifest.Sum(kept)) == nil || has(t, s, dropped) || s.Signature(manifest.Sum(dropped)) != nil || s.Size() > 2000 {
		t.Errorf("the wrong files are left, in %d bytes", s.Size())
	}
	if s.Trim(0, nil); s.Size() != 0 {
		t.Errorf("%d bytes are left with nothing pinned", s.Size())
	}
}

func TestAStoreThatCannotBeWrittenSaysSo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if s := Open(filepath.Join(file, "store")); s.Add(block.Block{Size: 1, Data: []byte{1}}, nil) || !s.Empty() {
		t.Error("it claims to have kept a block")
	}
}

func FuzzPack(f *testing.F) {
	content := bytes.Repeat([]byte("content "), 20)
	for _, level := range []block.Level{block.Raw, block.Fast, block.Light} {
		b := block.Compress(content, level)
		member := Member{Hash: manifest.Sum(content), FileSize: int64(len(content)), Length: len(content)}
		f.Add((&Segment{Level: b.Level, Place: b.Place, Size: b.Size, length: len(b.Data)}).record([]Member{member}), b.Data)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, record, pack []byte) {
		s := Open(dir)
		must(t, s.index("0").Append(record, false))
		must(t, os.WriteFile(filepath.Join(dir, "0"+packSuffix), pack, 0o600))
		for _, segment := range s.Segments() {
			for _, m := range segment.Members() {
				if got, ok := s.Get(m.Hash); ok && manifest.Sum(got) != m.Hash {
					t.Errorf("got %q for %s", got, m.Hash)
				}
			}
		}
	})
}
