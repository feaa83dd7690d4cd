package patch

import (
	"hash/maphash"
	"math/bits"
)

// Index finds chunks in a set of bases. It is read-only, and so safe for
// concurrent use. A nil Index is an empty one.
type Index struct {
	bases   []indexedBase
	seed    maphash.Seed // keeps a hostile signature from crowding one run of slots
	entries []entry      // open addressing, at most two thirds full
}

type indexedBase struct {
	*Signature
	offsets []int64 // of every offsetInterval-th chunk
}

const offsetInterval = 16

// entry names a chunk of a base by their numbers. The zero entry names none.
type entry struct {
	basePlusOne, chunk uint32
}

// NewIndex indexes bases, whose positions are the base numbers in ops. A nil
// signature is skipped. Of equal chunks, the first is found.
func NewIndex(bases []*Signature) *Index {
	ix := &Index{bases: make([]indexedBase, len(bases)), seed: maphash.MakeSeed()}
	total := 0
	for i, s := range bases {
		if s == nil {
			s = new(Signature)
		}
		ix.bases[i].Signature = s
		total += s.count()
	}
	ix.entries = make([]entry, total+total/2+1)
	for i := range ix.bases {
		base := &ix.bases[i]
		var offset int64
		for j := range base.count() {
			if j%offsetInterval == 0 {
				base.offsets = append(base.offsets, offset)
			}
			c := base.chunk(j)
			if e := ix.slot(c); *e == (entry{}) {
				*e = entry{uint32(i + 1), uint32(j)}
			}
			offset += int64(c.length)
		}
	}
	return ix
}

// slot returns the entry that names c, or the empty one where it belongs.
func (ix *Index) slot(c chunk) *entry {
	i, _ := bits.Mul64(maphash.Comparable(ix.seed, c), uint64(len(ix.entries)))
	for {
		e := &ix.entries[i]
		if *e == (entry{}) || ix.bases[e.basePlusOne-1].chunk(int(e.chunk)) == c {
			return e
		}
		if i++; i == uint64(len(ix.entries)) {
			i = 0
		}
	}
}

// cursor points at a chunk of a base. The zero cursor points at none.
type cursor struct {
	place
	signature *Signature
	index     int
}

func (ix *Index) find(c chunk) cursor {
	if ix == nil {
		return cursor{}
	}
	e := *ix.slot(c)
	if e == (entry{}) {
		return cursor{}
	}
	number, index := int(e.basePlusOne-1), int(e.chunk)
	base := ix.bases[number]
	offset := base.offsets[index/offsetInterval]
	for i := index - index%offsetInterval; i < index; i++ {
		offset += int64(base.chunk(i).length)
	}
	return cursor{place{number, offset}, base.Signature, index}
}

func (c cursor) valid() bool { return c.signature != nil }

func (c cursor) chunk() chunk { return c.signature.chunk(c.index) }

func (c cursor) last() bool { return c.index == c.signature.count()-1 }

func (c cursor) next() cursor {
	if !c.valid() || c.last() {
		return cursor{}
	}
	c.offset += int64(c.chunk().length)
	c.index++
	return c
}
