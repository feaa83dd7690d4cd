package delta

import (
	"cmp"
	"slices"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// coverFrom is the size of transfer from which the store is searched for blocks to send as they are.
const coverFrom = 1 << 20

// storedSegment is a block of the store, and the change that each of its members serves.
type storedSegment struct {
	*store.Segment
	members []store.Member
	changes []int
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
	// A block may tell the receiver nothing that it is not being sent anyway, and most of it must be of use.
	usable := func(members []store.Member) bool {
		useful, total := 0, 0
		for _, m := range members {
			if m.Patched() || due[m.Hash] == nil && !t.claimed[m.Hash] {
				return false
			}
			total += m.Length
			if due[m.Hash] != nil {
				useful += m.Length
			}
		}
		return useful > 0 && useful >= total/2
	}
	segments := t.Store.Segments()
	// What was packed hardest comes first. A quick level is kept only for a link that would get no better.
	slices.SortStableFunc(segments, func(a, b *store.Segment) int { return cmp.Compare(b.Level, a.Level) })
	var pieces []storedSegment
	for _, s := range segments {
		if s.Level < max(block.Default, t.pacer.fixed) && !t.Local {
			break
		}
		switch use := (storedSegment{Segment: s, members: s.Members()}); {
		case len(use.members) == 0:
		case s.Place != block.Alone:
			pieces = append(pieces, use)
		case usable(use.members):
			use.changes = make([]int, len(use.members))
			for k, m := range use.members {
				use.changes[k] = -1
				if due[m.Hash] != nil {
					use.changes[k] = take(m.Hash)
				}
			}
			covered = append(covered, use)
		}
	}
	// A chain is of use up to the first file that is not.
	for intact := false; len(pieces) > 0; {
		file, whole := nextFile(pieces)
		pieces = pieces[len(file):]
		hash := file[0].members[0].Hash
		if intact = (intact || file[0].Place == block.First) && whole && due[hash] != nil; intact {
			owner := []int{take(hash)}
			for _, s := range file {
				covered = append(covered, storedSegment{s.Segment, s.members, owner})
			}
		}
	}
	return covered, slices.DeleteFunc(changes, func(i int) bool { return taken[i] })
}

// nextFile returns the first of pieces and those that continue it, and whether they make up a whole file.
func nextFile(pieces []storedSegment) (file []storedSegment, whole bool) {
	first := pieces[0].members[0]
	end, n := first.FileOffset+int64(first.Length), 1
	for ; n < len(pieces) && pieces[n].members[0].Hash == first.Hash && pieces[n].members[0].FileOffset == end; n++ {
		end += int64(pieces[n].members[0].Length)
	}
	return pieces[:n], first.FileOffset == 0 && end == first.FileSize
}

// stored sends a block from the store. If it is damaged, the receiver asks for its files again.
func (b *builder) stored(use storedSegment) output {
	body, err := b.Store.Load(use.Segment)
	if err != nil {
		body.Data = nil
	}
	s := segment{body: block.Block{Level: use.Level, Place: use.Place, Size: use.Size, Data: body.Data}}
	var out output
	for k, m := range use.members {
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
