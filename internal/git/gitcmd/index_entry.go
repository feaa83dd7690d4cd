package gitcmd

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// An entry of the index starts with its stat data, in which these are the offsets.
const mtimeAt, modeAt, sizeAt, statSize = 8, 24, 36, 40

// place has the offsets of an entry in the index file, and of its path in Index.names.
type place struct{ entry, name uint32 }

// IndexEntry is what the index has for one path. The zero value is that of an untracked one.
type IndexEntry struct {
	ID   string
	Exec bool
	// Size is the working file's when git last wrote or read it, cut to 32 bits.
	Size uint32
	// mtime is that file's time, or 0 if it could have changed since and kept that.
	mtime int64
}

// HasSize reports whether the working file had the given size.
func (e IndexEntry) HasSize(size int64) bool { return e.Size == uint32(size) }

// Describes reports that a working file with the given size and time, in nanoseconds, is the one that git staged.
func (e IndexEntry) Describes(size, mtime int64) bool {
	return e.mtime != 0 && e.mtime == mtime && e.HasSize(size)
}

// Entry returns the entry for a path from the repository's top. known is false for an index that only git can read.
func (x Index) Entry(path string) (entry IndexEntry, known bool) {
	if !x.complete || x.Unmerged || x.places == nil && len(x.names) > 0 {
		return entry, false
	}
	i, found := slices.BinarySearchFunc(x.places, []byte(path), func(p place, path []byte) int {
		name, _, _ := bytes.Cut(x.names[p.name:], []byte{0})
		return bytes.Compare(name, path)
	})
	if !found {
		return entry, true
	}
	data := x.data[x.places[i].entry:]
	number := func(at int) uint32 { return binary.BigEndian.Uint32(data[at:]) }
	entry = IndexEntry{ID: hex.EncodeToString(data[statSize:][:x.idSize]), Exec: number(modeAt)&0o100 != 0, Size: number(sizeAt)}
	if mtime := int64(number(mtimeAt))*1e9 + int64(number(mtimeAt+4)); mtime < x.written {
		entry.mtime = mtime
	}
	return entry, true
}
