package manifest

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// EncodingVersion is the first byte of what [AppendTree] and [AppendDiff] write.
const EncodingVersion = 1

const (
	statSize   = 3*8 + 2
	settledBit = 1 << 15
	// lengthSize is the width of the number that says where a directory's encoding ends.
	lengthSize = 4
)

// AppendTree appends the encoding of a whole tree, with each node's Stat if withStats.
func AppendTree(dst []byte, root *Node, withStats bool) []byte {
	flags, entrySize, size := byte(0), 39, 0
	if withStats {
		flags, entrySize = 1, entrySize+statSize
	}
	root.walk("", func(n *Node) bool {
		size += entrySize + len(n.Name) + len(n.Target)
		return false
	}, nil)
	return appendNode(append(slices.Grow(dst, size), EncodingVersion, flags), root, withStats)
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
	if n.Kind != Dir {
		return dst
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, n.Hash[:]...), 0)
	start, nameBytes := len(dst), 0
	for i := range n.Children {
		nameBytes += len(n.Children[i].Name) + 1
	}
	dst = binary.AppendUvarint(dst, uint64(nameBytes))
	for i := range n.Children {
		dst = append(append(dst, n.Children[i].Name...), '/')
	}
	for i := range n.Children {
		dst = appendNode(dst, &n.Children[i], withStats)
	}
	binary.LittleEndian.PutUint32(dst[start-lengthSize:], uint32(len(dst)-start))
	return dst
}

// DecodeTree reverses [AppendTree], with large directories in parallel and two
// allocations for each. Directory hashes are read, not recomputed: use it for
// data that this machine stored, and [ApplyDiff] for what a peer sends.
func DecodeTree(data []byte) (*Node, error) {
	d := treeDecoder{reader: reader{data: data}, others: new(errgroup.Group)}
	d.require(d.number(math.MaxUint8) == EncodingVersion)
	d.withStats = d.number(1) == 1
	root := new(Node)
	d.node(root, 0)
	if err := d.others.Wait(); err != nil || d.err != nil || root.Kind != Dir || d.at < len(data) {
		return nil, ErrMalformed
	}
	return root, nil
}

type treeDecoder struct {
	reader
	withStats bool
	// others decode the large directories.
	others *errgroup.Group
}

func (d *treeDecoder) node(n *Node, depth int) {
	const large = 32 << 10 // bytes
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
	length := int(binary.LittleEndian.Uint32(d.bytes(lengthSize)))
	d.require(length <= len(d.data)-d.at)
	if d.err != nil {
		return
	}
	below := *d
	below.reader = (reader{data: d.bytes(length)})
	if length >= large {
		d.others.Go(func() error { return below.children(n, depth) })
	} else {
		d.require(below.children(n, depth) == nil)
	}
}

// children fills in a directory from all of the data.
func (d treeDecoder) children(dir *Node, depth int) error {
	names := string(d.bytes(int(d.number(uint64(len(d.data))))))
	dir.Children = make([]Node, min(strings.Count(names, "/"), len(d.data)-d.at))
	// A fresh page that is read before it is written faults twice.
	clear(dir.Children)
	previous := ""
	for i := 0; i < len(dir.Children) && d.err == nil; i++ {
		n := &dir.Children[i]
		n.Name, names, _ = strings.Cut(names, "/")
		d.require(n.Name > previous && validName(n.Name))
		d.node(n, depth+1)
		previous = n.Name
	}
	d.require(names == "" && d.at == len(d.data))
	return d.err
}
