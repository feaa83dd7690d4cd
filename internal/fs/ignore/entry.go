package ignore

import "strings"

// entry is a name in a directory, prepared for matching against many rules.
type entry struct {
	name  string
	isDir bool
	// pairs has a bit for each two adjacent bytes of the name, and for its first
	// and its last, whatever their case. A rule whose literal text has a pair
	// that the name lacks is ruled out with one instruction.
	pairs uint64
}

func newEntry(name string, isDir bool) entry {
	return entry{name: name, isDir: isDir, pairs: pairsOf(name, true, true)}
}

// spelled returns e under a name that differs only in case, or in how its accents are written.
func (e entry) spelled(name string) entry {
	if name != e.name && (len(name) != len(e.name) || !strings.EqualFold(name, e.name)) {
		return newEntry(name, e.isDir)
	}
	return entry{name: name, isDir: e.isDir, pairs: e.pairs}
}

// pairsOf takes a piece of a name, and whether it is at the name's start and at its end.
func pairsOf(text string, first, last bool) (pairs uint64) {
	if text == "" {
		return 0
	}
	if first {
		pairs |= 1 << (pairHash(0, text[0]) % 64)
	}
	for i := 1; i < len(text); i++ {
		pairs |= 1 << (pairHash(text[i-1], text[i]) % 64)
	}
	if last {
		pairs |= 1 << (pairHash(text[len(text)-1], 0) % 64)
	}
	return pairs
}

func pairHash(a, b byte) uint32 {
	const caseBits, goldenRatio = 0x2020, 0x9E3779B1
	return (uint32(a)<<8 | uint32(b) | caseBits) * goldenRatio >> 22
}
