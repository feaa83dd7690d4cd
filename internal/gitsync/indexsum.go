package gitsync

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

type indexSum struct {
	sum      uint64
	unmerged bool
}

// sumIndex digests what an index file stages, without its stat data, which
// any `git status` may rewrite. A file that it cannot follow is digested whole.
func sumIndex(index []byte) indexSum {
	for _, idSize := range []int{20, 32} {
		if sum, ok := sumEntries(index, idSize); ok {
			return sum
		}
	}
	return indexSum{sum: xxhash.Sum64(index)}
}

// sumEntries follows gitformat-index(5), versions 2 to 4.
func sumEntries(index []byte, idSize int) (indexSum, bool) {
	const (
		headerSize, statSize, modeAt      = 12, 40, 24
		extendedFlag, stageMask, nameMask = 0x4000, 0x3000, 0xfff
	)
	if len(index) < headerSize {
		return indexSum{}, false
	}
	compressed := binary.BigEndian.Uint32(index[4:]) == 4
	rest := index[headerSize:]
	sum, conflicts := xxhash.New(), false
	for range binary.BigEndian.Uint32(index[8:]) {
		name := statSize + idSize + 2
		if len(rest) < name+4 {
			return indexSum{}, false
		}
		flags := binary.BigEndian.Uint16(rest[name-2:])
		conflicts = conflicts || flags&stageMask != 0
		if flags&extendedFlag != 0 {
			name += 2
		}
		if compressed {
			_, n := binary.Uvarint(rest[name:])
			name += max(n, 0)
		}
		length := bytes.IndexByte(rest[name:], 0)
		end := name + length + 1
		if !compressed {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(rest) || !compressed && min(length, nameMask) != int(flags&nameMask) {
			return indexSum{}, false
		}
		_, _ = sum.Write(rest[modeAt : modeAt+4])
		_, _ = sum.Write(rest[statSize:end])
		rest = rest[end:]
	}
	// Extensions and a checksum must fill the rest. "link" means that entries are kept in another file.
	for len(rest) >= idSize+8 && !bytes.HasPrefix(rest, []byte("link")) {
		rest = rest[min(len(rest), 8+int(binary.BigEndian.Uint32(rest[4:]))):]
	}
	return indexSum{sum.Sum64(), conflicts}, len(rest) == idSize
}
