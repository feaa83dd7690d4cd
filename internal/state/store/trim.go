package store

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/manifest"
)

// Size returns the bytes that the files below dir take.
func Size(dir string) int64 {
	var total int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// Size returns the bytes that the store takes.
func (s *Store) Size() int64 { return Size(s.dir) }

// Trim removes packs, oldest first, until the store is within limit. The small
// files that pinned names are kept whatever the limit; it may be nil.
func (s *Store) Trim(limit int64, pinned func(manifest.Hash) bool) {
	s.Close()
	defer s.Close()
	s.dropOrphans()
	excess := s.Size() - limit
	if excess > 0 && pinned != nil {
		pinned = s.withBases(pinned)
	}
	for _, name := range s.packs() {
		if excess <= 0 {
			return
		}
		if pack, size, ok := s.lock(name, 0); ok {
			if s.rescue(name, pinned) {
				_ = os.Remove(s.index(name).Path)
				_ = os.Remove(pack.Name())
				excess -= size
				s.Refresh()
			}
			pack.close()
		}
	}
	lists, _ := os.ReadDir(filepath.Join(s.dir, signatureDir))
	for _, list := range lists {
		hash, _ := hex.DecodeString(list.Name())
		if excess > 0 && (pinned == nil || len(hash) != len(manifest.Hash{}) || !pinned(manifest.Hash(hash))) {
			_ = os.Remove(filepath.Join(s.dir, signatureDir, list.Name()))
		}
	}
}

// withBases extends pinned to the files that pinned ones are built from.
func (s *Store) withBases(pinned func(manifest.Hash) bool) func(manifest.Hash) bool {
	bases := map[manifest.Hash]bool{}
	for _, segment := range s.Segments() {
		for _, m := range segment.Members() {
			for needed := m.Patched() && pinned(m.Hash); needed; needed = m.Patched() && !bases[*m.Base] {
				bases[*m.Base] = true
				_, m = s.find(*m.Base)
			}
		}
	}
	return func(hash manifest.Hash) bool { return bases[hash] || pinned(hash) }
}

// dropOrphans removes the indexes whose packs are gone.
func (s *Store) dropOrphans() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), indexSuffix); ok {
			if _, err := os.Stat(filepath.Join(s.dir, name+packSuffix)); errors.Is(err, fs.ErrNotExist) {
				_ = os.Remove(s.index(name).Path)
			}
		}
	}
}

// rescue copies a pack's pinned files to another, and reports whether the pack
// can go. One that is mostly pinned stays as it is.
func (s *Store) rescue(pack string, pinned func(manifest.Hash) bool) bool {
	if pinned == nil {
		return true
	}
	var keep []manifest.Hash
	var total, live int
	for _, segment := range readSegments(pack, s.index(pack)) {
		for _, m := range segment.Members() {
			total += m.Length
			// Of several copies, only the one that is read counts.
			if read, _ := s.find(m.Hash); read != nil && read.pack == pack && read.offset == segment.offset && pinned(m.Hash) {
				keep, live = append(keep, m.Hash), live+m.Length
			}
		}
	}
	if live > total-total/4 {
		return false
	}
	reader, batch := s.Reader(), s.Batch()
	defer reader.Close()
	for _, hash := range keep {
		if content, ok := reader.Get(hash); ok {
			batch.Add(hash, content)
		}
	}
	batch.Flush()
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	return len(keep) == 0 || s.writer.err == nil
}
