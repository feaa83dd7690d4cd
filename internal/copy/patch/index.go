package patch

import (
	"hash/maphash"
	"math/bits"
	"sync"
)

// Index finds chunks in a set of bases. It is safe for concurrent use. A nil Index is an empty one.
type Index struct {
	bases []indexedBase
	seed  maphash.Seed // keeps a hostile signature from crowding one run of slots
	// entries are made by the first search, with open addressing, and are at most two thirds full.
	entries []entry
	filling sync.Once
}

type indexedBase struct {
	*Signature
	offsets []int64 // of every offsetInterval-th chunk
}

const offsetInterval = 16

// entry names a chunk of a base by their numbers. The zero entry names none.
type entry struct {
	chunk       uint32
	basePlusOne uint16
	// tag is a part of the chunk's hash, which spares most looks at other chunks.
	tag uint16
}

// NewIndex indexes fewer than 65,536 bases, whose positions are the base numbers
// in ops. A nil signature is skipped. Of equal chunks, the first is found.
func NewIndex(bases []*Signature) *Index {
	ix := &Index{bases: make([]indexedBase, len(bases)), seed: maphash.MakeSeed()}
	for i, s := range bases {
		if s == nil {
			s = new(Signature)
		}
		base := &ix.bases[i]
		base.Signature = s
		for j, offset := 0, int64(0); j < s.count(); j++ {
			if j%offsetInterval == 0 {
				base.offsets = append(base.offsets, offset)
			}
			offset += int64(s.chunk(j).length)
		}
	}
	return ix
}

func (ix *Index) fill() {
	total := 0
	for _, base := range ix.bases {
		total += base.count()
	}
	ix.entries = make([]entry, total+total/2+1)
	// A fresh page that is read before it is written faults twice.
	clear(ix.entries)
	for i, base := range ix.bases {
		for j := range base.count() {
			if e, tag := ix.slot(base.chunk(j)); *e == (entry{}) {
				*e = entry{uint32(j), uint16(i + 1), tag}
			}
		}
	}
}

// slot returns the entry that names c, or the empty one where it belongs.
func (ix *Index) slot(c chunk) (e *entry, tag uint16) {
	hash := maphash.Comparable(ix.seed, c)
	i, _ := bits.Mul64(hash, uint64(len(ix.entries)))
	for tag = uint16(hash); ; {
		e = &ix.entries[i]
		if *e == (entry{}) || e.tag == tag && ix.bases[e.basePlusOne-1].chunk(int(e.chunk)) == c {
			return e, tag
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
	ix.filling.Do(ix.fill)
	e, _ := ix.slot(c)
	if *e == (entry{}) {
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
