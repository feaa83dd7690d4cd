// Package store keeps compressed content by hash: the bases for deltas and
// merges, and blocks that can be sent again as they are.
//
// Blocks are appended to pack files. On a fast link they are the very ones that
// crossed it, and an edit is kept as its patch, so keeping costs little more
// than one write. What is read is verified, and a failed write only switches
// keeping off: without a base, a file travels whole and a two-sided edit is a conflict.
package store

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

const (
	// MaxFile is the size of the largest file that is kept as a base.
	MaxFile = 1 << 20
	// Limit is the size that [Store.Trim] normally holds a store to.
	Limit = 2 << 30
	// LookFrom is how much content is worth reading the index for, to keep less of it.
	LookFrom = 256 << 10

	// maxPatches is how many patches it may take to build a file.
	maxPatches = 4

	packSuffix  = ".pack"
	indexSuffix = ".index"
)

var indexFormat = durable.Format{Name: "index", Version: 1}

// Member is a file, or a piece of a large one, within a block.
type Member struct {
	Hash manifest.Hash
	// FileSize and FileOffset place the piece in its file.
	FileSize, FileOffset int64
	// Offset and Length place it in the block.
	Offset, Length int
	// Base, if it is set, is the file that the member is a patch against.
	Base *manifest.Hash
}

// Patched reports whether m is a patch.
func (m Member) Patched() bool { return m.Base != nil }

// Whole reports whether m gives all of a small file.
func (m Member) Whole() bool {
	return m.FileSize <= MaxFile && (m.Patched() || int64(m.Length) == m.FileSize)
}

// Code implements codec.Value.
func (m *Member) Code(c *codec.Codec) {
	c.Hash(&m.Hash)
	codec.Uint(c, &m.FileSize)
	codec.Uint(c, &m.FileOffset)
	codec.Uint(c, &m.Offset)
	codec.Uint(c, &m.Length)
	patched := m.Patched()
	if c.Bool(&patched); patched {
		if c.Decoding() {
			m.Base = new(manifest.Hash)
		}
		c.Hash(m.Base)
	}
}

// Segment is a stored block and what it holds.
type Segment struct {
	Level block.Level
	Place block.Place
	Size  int

	// list is the members, encoded. Most commands need few of them.
	list   []byte
	pack   string
	offset int64
	length int
}

// Code implements codec.Value, for all but the list, which follows in the index.
func (s *Segment) Code(c *codec.Codec) {
	codec.Uint(c, &s.Level)
	codec.Uint(c, &s.Place)
	codec.Uint(c, &s.Size)
	codec.Uint(c, &s.offset)
	codec.Uint(c, &s.length)
	c.Require(s.Level <= block.Best && s.Place <= block.Next && s.Size <= block.MaxSize && s.length <= 2*block.MaxSize)
}

// record returns the index's record for s with the given members.
func (s *Segment) record(members []Member) []byte {
	return codec.Append(codec.Append(nil, s), codec.Func(func(c *codec.Codec) { codec.Values(c, &members) }))
}

// each calls visit with every member before any damage, and where in the list it starts.
func (s *Segment) each(visit func(at int, m *Member)) {
	_ = codec.Decode(s.list, codec.Func(func(c *codec.Codec) {
		var count int
		var m Member
		for codec.Uint(c, &count); count > 0 && !c.Failed(); count-- {
			at := len(s.list) - c.Remaining()
			m = Member{}
			m.Code(c)
			if c.Require(m.Offset <= s.Size && m.Length <= s.Size-m.Offset); !c.Failed() {
				visit(at, &m)
			}
		}
	}))
}

// Members returns what the block holds.
func (s *Segment) Members() []Member {
	var members []Member
	s.each(func(_ int, m *Member) { members = append(members, *m) })
	return members
}

// Store is a directory of packs, which several processes may share. It is safe for concurrent use.
type Store struct {
	dir    string
	writer writer
	// expected sums what [Store.Expect] was told since the last refresh.
	expected atomic.Int64

	mu       sync.Mutex
	current  bool
	indexes  map[string]*durable.Log
	segments []*Segment
	files    map[uint64]location
}

type location struct {
	segment, at int32
}

func key(hash manifest.Hash) uint64 { return binary.LittleEndian.Uint64(hash[:]) }

// Open returns the store in dir, without touching the disk.
func Open(dir string) *Store { return &Store{dir: dir} }

// Refresh makes the next lookup see all that has been added so far, by any process.
func (s *Store) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = false
	s.expected.Store(0)
}

// packs returns the names of the packs, oldest first.
func (s *Store) packs() []string {
	entries, _ := os.ReadDir(s.dir)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), packSuffix); ok {
			names = append(names, name)
		}
	}
	return names
}

// Empty reports whether the store holds no content.
func (s *Store) Empty() bool { return len(s.packs()) == 0 }

func (s *Store) index(pack string) *durable.Log {
	return &durable.Log{Format: indexFormat, Path: filepath.Join(s.dir, pack+indexSuffix), Salvage: true}
}

func readSegments(pack string, index *durable.Log) []*Segment {
	records, _ := index.Read()
	segments := make([]*Segment, 0, len(records))
	for _, record := range records {
		segment := &Segment{pack: pack}
		if list, err := codec.DecodePrefix(record, segment); err == nil {
			segment.list, segments = list, append(segments, segment)
		}
	}
	return segments
}

// load reads what is new in the indexes. The caller holds mu.
func (s *Store) load() {
	if s.current {
		return
	}
	s.current = true
	packs := s.packs()
	for pack := range s.indexes {
		if !slices.Contains(packs, pack) {
			s.indexes = nil
		}
	}
	if s.indexes == nil {
		s.indexes, s.segments, s.files = map[string]*durable.Log{}, nil, nil
	}
	const typicalMember = 42 // bytes
	first, members := len(s.segments), 0
	for _, pack := range packs {
		if s.indexes[pack] == nil {
			s.indexes[pack] = s.index(pack)
		}
		for _, segment := range readSegments(pack, s.indexes[pack]) {
			s.segments, members = append(s.segments, segment), members+len(segment.list)/typicalMember
		}
	}
	if s.files == nil {
		s.files = make(map[uint64]location, members)
	}
	for i := first; i < len(s.segments); i++ {
		s.segments[i].each(func(at int, m *Member) {
			// The newest copy counts, unless it is slower to read than another.
			known := false
			if m.Patched() || s.segments[i].Level > block.Fast {
				_, known = s.files[key(m.Hash)]
			}
			if m.Whole() && !known {
				s.files[key(m.Hash)] = location{int32(i), int32(at)}
			}
		})
	}
}

// Expect says that so much more content is about to be transferred. Once that is
// enough for lookups, it starts to read the index, so that they need not wait.
func (s *Store) Expect(size int64) {
	if total := s.expected.Add(size); total >= LookFrom && total-size < LookFrom {
		go func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.load()
		}()
	}
}

func (s *Store) find(hash manifest.Hash) (*Segment, Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load()
	if place, ok := s.files[key(hash)]; ok {
		var m Member
		segment := s.segments[place.segment]
		_, _ = codec.DecodePrefix(segment.list[place.at:], &m)
		if m.Hash == hash {
			return segment, m
		}
	}
	return nil, Member{}
}

// Has reports whether the store lists a small file. Reading it may still fail.
func (s *Store) Has(hash manifest.Hash) bool {
	segment, _ := s.find(hash)
	return segment != nil
}

// Segments returns all the segments, oldest first. They must not be changed.
func (s *Store) Segments() []*Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load()
	return slices.Clone(s.segments)
}
