package patch

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
)

const (
	// The base is indexed by the keySize bytes at every stride-th offset.
	keySize      = 16
	stride       = 8
	maxTableBits = 18

	// A shorter copy costs more than its bytes do once literals are compressed.
	minCopy     = 24
	minNearCopy = 12
	nearby      = 1 << 10

	// reconsider is how far a new match may reach back to replace earlier ones,
	// which are often chance repeats of a common phrase.
	reconsider = 256
	// maxStep bounds how fast unmatched data is skipped.
	maxStep = 31
)

// match says that target[start:end] equals the base from start+shift.
type match struct{ start, end, shift int }

type differ struct {
	base, target []byte
	table        []uint32 // base offsets by key
	tableShift   uint
	matches      []match
}

var differs = sync.Pool{New: func() any { return new(differ) }}

// Diff appends ops that build target from base, which is base 0. It is meant for
// files of up to 1 MiB, and is safe for concurrent use.
func Diff(dst, base, target []byte) []byte {
	d := differs.Get().(*differ)
	d.base, d.target, d.matches = base, target, d.matches[:0]
	d.findMatches()

	w := opWriter{ops: dst}
	done := 0
	for _, m := range d.matches {
		w.literal(target[done:m.start])
		w.copy(place{offset: int64(m.start + m.shift)}, m.end-m.start)
		done = m.end
	}
	w.literal(target[done:])

	d.base, d.target = nil, nil
	differs.Put(d)
	return w.ops
}

func (d *differ) findMatches() {
	start, end := commonPrefix(d.base, d.target), len(d.target)
	if start >= stride {
		d.matches = append(d.matches, match{end: start})
	} else {
		start = 0
	}
	if suffix := commonSuffix(d.base, d.target[start:]); suffix >= stride {
		end -= suffix
	}
	if end-start >= keySize && len(d.base) >= keySize {
		d.index()
		d.search(start, end)
	}
	if end < len(d.target) {
		d.matches = append(d.matches, match{end, len(d.target), len(d.base) - len(d.target)})
	}
}

func (d *differ) index() {
	tableBits := min(bits.Len(uint(len(d.base)/stride)), maxTableBits)
	d.table = slices.Grow(d.table[:0], 1<<tableBits)[:1<<tableBits]
	d.tableShift = uint(64 - tableBits)
	clear(d.table)
	// Backwards, so that the first of several repeats wins: it has the most after it.
	base, table, shift := d.base, d.table, d.tableShift
	for i := len(base) - keySize; i >= 0; i -= stride {
		table[slot(base[i:i+keySize], shift)] = uint32(i)
	}
}

func slot(key []byte, shift uint) uint64 {
	high, low := bits.Mul64(word(key)^0x9e3779b97f4a7c15, word(key[8:])^0xc2b2ae3d27d4eb4f)
	return (high ^ low) >> (shift & 63)
}

// search finds matches in target[start:end], which follows a match with no shift.
func (d *differ) search(start, end int) {
	base, target := d.base, d.target[:end]
	last := match{end: start}
	for at := start; at+keySize <= end; {
		key := target[at : at+keySize]
		resume := last.end + last.shift
		var best match
		// The base goes on from here after a replacement, an insertion, or anything else.
		for _, from := range [...]int{at + last.shift, resume, int(d.table[slot(key, d.tableShift)])} {
			if from+8 > len(base) || word(base[from:]) != word(key) {
				continue
			}
			m := match{
				start: at - commonSuffix(base[:from], target[last.end:at]),
				end:   at + commonPrefix(base[from:], target[at:]),
				shift: from - at,
			}
			length, near := m.end-m.start, max(from-resume, resume-from) < nearby
			if length > best.end-best.start && (length >= minCopy || near && length >= minNearCopy) {
				best = m
			}
		}
		if best.end == 0 {
			// An odd step meets every offset modulo stride.
			at += min((at-last.end)>>7, maxStep) | 1
			continue
		}
		d.add(best)
		last, at = best, best.end
	}
}

// add records m, in place of any recent matches that it can cover.
func (d *differ) add(m match) {
	reach := m.start - commonSuffix(d.base[:m.start+m.shift], d.target[max(0, m.start-reconsider):m.start])
	kept := len(d.matches)
	for kept > 0 && d.matches[kept-1].start >= reach {
		kept--
	}
	m.start = reach
	if kept > 0 {
		m.start = max(reach, d.matches[kept-1].end)
	}
	d.matches = append(d.matches[:kept], m)
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// block is how much is compared at a time in a long match.
const block = 128

func commonPrefix(a, b []byte) int {
	limit, n := min(len(a), len(b)), 0
	for n+block <= limit && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for ; n+8 <= limit; n += 8 {
		if diff := word(a[n:]) ^ word(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b []byte) int {
	limit := min(len(a), len(b))
	a, b = a[len(a)-limit:], b[len(b)-limit:]
	n := limit
	for n >= block && a[n-1] == b[n-1] && bytes.Equal(a[n-block:n], b[n-block:n]) {
		n -= block
	}
	for ; n >= 8; n -= 8 {
		if diff := word(a[n-8:]) ^ word(b[n-8:]); diff != 0 {
			return limit - n + bits.LeadingZeros64(diff)/8
		}
	}
	for n > 0 && a[n-1] == b[n-1] {
		n--
	}
	return limit - n
}
