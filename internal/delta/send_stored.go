package delta

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/store"
	"github.com/sow/sow/manifest"
)

// coverFrom is the size of transfer from which the store is searched for blocks to send as they are.
const coverFrom = 1 << 20

// storedSegment is a block of the store, and the change that each of its members serves.
type storedSegment struct {
	*store.Segment
	changes []int
}

// NameMember returns the empty member which records that a stored block spells out a path, as a tar header does.
func NameMember(path string, e manifest.Entry) store.Member {
	return store.Member{Hash: manifest.Sum([]byte(path + "\x00" + e.Target))}
}

// cover finds stored blocks that hold nothing but content that is due, and so
// can be sent without reading or compressing it again. It returns them in an
// order that keeps each large file's pieces together, and the changes that remain.
func (t *sending) cover(changes []int) (covered []storedSegment, rest []int) {
	due := map[manifest.Hash][]int{}
	var size int64
	for _, i := range changes {
		// A file with an earlier version is cheaper as a delta, and an interrupted one resumes.
		if c := t.Changes[i]; t.floor[i] <= encoded && c.Old.Kind != manifest.File && !c.New.Hash.IsZero() && (!t.Resume || c.New.Size <= smallFile) {
			due[c.New.Hash], size = append(due[c.New.Hash], i), size+c.New.Size
		}
	}
	if size < coverFrom {
		return nil, changes
	}
	taken := map[int]bool{}
	take := func(hash manifest.Hash) int {
		i := due[hash][0]
		taken[i], t.claimed[hash] = true, true
		delete(due, hash)
		return i
	}
	names := sync.OnceValue(func() map[manifest.Hash]bool {
		names := make(map[manifest.Hash]bool, len(t.Changes))
		for _, c := range t.Changes {
			names[NameMember(c.Path, c.New).Hash] = true
		}
		return names
	})
	// A block may tell the receiver nothing that it is not being sent anyway, and most of it must be of use.
	usable := func(s *store.Segment) bool {
		useful, total := 0, 0
		for _, m := range s.Members {
			if total += m.Length; due[m.Hash] != nil {
				useful += m.Length
			} else if m.Length > 0 && !t.claimed[m.Hash] || m.Length == 0 && !names()[m.Hash] {
				return false
			}
		}
		return useful > 0 && useful >= total/2
	}
	segments := t.Store.Segments()
	// What was packed hardest comes first. A quick level is kept only for a link that would get no better.
	slices.SortStableFunc(segments, func(a, b *store.Segment) int { return cmp.Compare(b.Level, a.Level) })
	pieces := map[manifest.Hash][]*store.Segment{}
	for _, s := range segments {
		switch {
		case len(s.Members) == 0 || s.Level != block.Raw && s.Level < block.Default && !t.Local:
		case !s.Members[0].Whole() || s.Members[0].FileSize > smallFile:
			pieces[s.Members[0].Hash] = append(pieces[s.Members[0].Hash], s)
		case usable(s):
			use := storedSegment{Segment: s, changes: make([]int, len(s.Members))}
			for k, m := range s.Members {
				if use.changes[k] = -1; due[m.Hash] != nil {
					use.changes[k] = take(m.Hash)
				}
			}
			covered = append(covered, use)
		}
	}
	for _, i := range changes {
		if entry := t.Changes[i].New; due[entry.Hash] != nil {
			if chain := chainOf(pieces[entry.Hash], entry.Size); chain != nil {
				owner := []int{take(entry.Hash)}
				for _, s := range chain {
					covered = append(covered, storedSegment{s, owner})
				}
			}
		}
	}
	return covered, slices.DeleteFunc(changes, func(i int) bool { return taken[i] })
}

// chainOf returns pieces that make up a file of the given size, in order, or nil.
func chainOf(pieces []*store.Segment, size int64) (chain []*store.Segment) {
	starts := map[int64]*store.Segment{}
	for _, s := range slices.Backward(pieces) {
		starts[s.Members[0].FileOffset] = s
	}
	for at := int64(0); at < size; {
		s := starts[at]
		if s == nil || s.Members[0].Length == 0 || s.Members[0].Length != s.Size {
			return nil
		}
		chain, at = append(chain, s), at+int64(s.Size)
	}
	return chain
}

// stored sends a block from the store. If it is damaged, the receiver asks for its files again.
func (b *builder) stored(use storedSegment) output {
	body, err := b.Store.Load(use.Segment)
	if err != nil {
		body.Data = nil
	}
	s := segment{body: block.Block{Level: use.Level, Size: use.Size, Data: body.Data}}
	var out output
	for k, m := range use.Members {
		if use.changes[k] < 0 {
			continue
		}
		r := b.record(use.changes[k], whole)
		if m.FileSize > smallFile {
			r.form, r.at, r.span = piece, m.FileOffset, m.Length
		} else {
			r.offset, r.length = m.Offset, m.Length
		}
		s.records, out.ways = append(s.records, r), append(out.ways, way{r.Path, encoded})
	}
	return finish(s, out)
}
