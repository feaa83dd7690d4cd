package manifest

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// EncodingVersion is the first byte of what [AppendTree] and [AppendDiff] write.
const EncodingVersion = 1

const (
	statSize   = 3*8 + 2
	settledBit = 1 << 15
)

// AppendTree appends the encoding of a whole tree, with each node's Stat if withStats.
func AppendTree(dst []byte, root *Node, withStats bool) []byte {
	entries, nameBytes := 0, 0
	root.walk("", func(n *Node) bool {
		entries++
		nameBytes += len(n.Name)
		return false
	}, nil)
	flags, entrySize := byte(0), 38
	if withStats {
		flags, entrySize = 1, entrySize+statSize
	}
	dst = slices.Grow(dst, nameBytes+entries*entrySize)
	dst = append(dst, EncodingVersion, flags)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(entries)), uint64(nameBytes))
	return appendNode(dst, root, withStats)
}

func appendNode(dst []byte, n *Node, withStats bool) []byte {
	dst = AppendEntry(dst, n.Entry)
	if withStats && n.Kind != Opaque {
		bits := n.Stat.Perm
		if n.Stat.Settled {
			bits |= settledBit
		}
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n.Stat.Mtime))
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n.Stat.Ctime))
		dst = binary.LittleEndian.AppendUint64(dst, n.Stat.Inode)
		dst = binary.LittleEndian.AppendUint16(dst, bits)
	}
	if n.Kind == Dir {
		dst = binary.AppendUvarint(append(dst, n.Hash[:]...), uint64(len(n.Children)))
		for i := range n.Children {
			dst = appendNode(appendString(dst, n.Children[i].Name), &n.Children[i], withStats)
		}
	}
	return dst
}

// DecodeTree reverses [AppendTree]. All nodes share one allocation, and all
// names another. Directory hashes are read, not recomputed: use it for data
// that this machine stored, and [ApplyDiff] for what a peer sends.
func DecodeTree(data []byte) (*Node, error) {
	const minEntrySize = 3
	d := treeDecoder{reader: reader{data: data}}
	d.require(d.number(math.MaxUint8) == EncodingVersion)
	d.withStats = d.number(1) == 1
	d.slab = make([]Node, d.number(min(MaxEntries, uint64(len(data)/minEntrySize))))
	// A fresh page that is read before it is written faults twice.
	clear(d.slab)
	d.names.Grow(int(d.number(uint64(len(data)))))
	root := new(Node)
	d.node(root, 0)
	if d.require(root.Kind == Dir && d.at == len(data)); d.err != nil {
		return nil, d.err
	}
	return root, nil
}

type treeDecoder struct {
	reader
	slab      []Node
	names     strings.Builder
	withStats bool
}

func (d *treeDecoder) node(n *Node, depth int) {
	d.entry(&n.Entry)
	d.require(n.Kind != Absent && depth <= MaxDepth)
	if d.withStats && n.Kind != Opaque {
		raw := d.bytes(statSize)
		bits := binary.LittleEndian.Uint16(raw[24:])
		n.Stat = Stat{
			Mtime:   int64(binary.LittleEndian.Uint64(raw)),
			Ctime:   int64(binary.LittleEndian.Uint64(raw[8:])),
			Inode:   binary.LittleEndian.Uint64(raw[16:]),
			Perm:    bits &^ settledBit,
			Settled: bits&settledBit != 0,
		}
	}
	if n.Kind != Dir {
		return
	}
	n.Hash = Hash(d.bytes(len(n.Hash)))
	count := d.number(uint64(len(d.slab)))
	n.Children, d.slab = d.slab[:count:count], d.slab[count:]
	previous := ""
	for i := 0; i < len(n.Children) && d.err == nil; i++ {
		start := d.names.Len()
		d.names.Write(d.text(MaxName))
		name := d.names.String()[start:]
		d.require(name > previous && validName(name))
		n.Children[i].Name, previous = name, name
		d.node(&n.Children[i], depth+1)
	}
}
