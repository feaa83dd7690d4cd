// Package delta is the one copy engine, for both directions. Both ends hold
// the link's baseline, so the sender names only a path and its new entry, and
// picks the cheapest way for its content: a reference to bytes that the receiver
// has, a patch against the baseline's version, chunks, or all of it.
//
//	sender                                receiver
//	Ahead...    patches sent on a guess
//	Bases       files to copy chunks from
//	            the chunk lists it lacks   Signature, one for each
//	Segment...  records and a block
//	End         paths that it gave up
//	            what could not be built    Missing
//
// The sender may guess: whatever the receiver cannot resolve or verify comes
// back as Missing, and is sent again in a plainer way, at most twice. The
// receiver only stages files. Committing them is its caller's decision.
package delta

import (
	"runtime"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

const (
	// smallFile is the size up to which a file is read whole, and patched byte by byte.
	smallFile = store.MaxFile
	// listedFile is the size from which both ends keep a file's chunk list.
	// Below it, asking the receiver for one costs less than making one for every file.
	listedFile = 32 << 20
	// rounds is how often a path is sent at most.
	rounds = 3
)

// The kinds of message in a transfer. Those below 32 are the caller's.
const (
	kindBases wire.Kind = 32 + iota
	kindSignature
	kindSegment
	kindEnd
	kindMissing
	// KindAhead is a segment that comes before its transfer. If anything else comes next, it is to be dropped.
	KindAhead
	kindArchive
)

// Peer is the other end of a transfer.
type Peer interface {
	Send(kind wire.Kind, body []byte) error
	Recv() (wire.Kind, []byte, error)
	Stats() wire.Stats
}

// Item is a change and the attributes that its path is created with.
type Item struct {
	manifest.Change
	Attrs
}

// Attrs are what a seed keeps beside content. Without them, a path gets the receiver's defaults.
type Attrs struct {
	Mtime    int64
	Perm     uint16
	HasMtime bool
	HasPerm  bool
}

// Trouble is why a path was not changed.
type Trouble uint8

// The troubles.
const (
	// Conflict means that the receiver holds neither the old version nor the new.
	Conflict Trouble = iota
	// Occupied means that a removed directory stays, since it holds what the sender does not know of.
	Occupied
	// Unstable means that the sender's file changed while it was read.
	Unstable
	// Unreadable means that the sender could not read the path.
	Unreadable
	// Unwritable means that the receiver could not write the path.
	Unwritable
	// Busy means that the path is a database that is in use on the receiver.
	Busy
)

// Problem is a path that was not changed, while the rest went on.
type Problem struct {
	Path    string
	Trouble Trouble
	// Detail is the system's error text, if there is one.
	Detail string
}

// Code implements codec.Value.
func (p *Problem) Code(c *codec.Codec) {
	c.Path(&p.Path)
	codec.Uint(c, &p.Trouble)
	c.String(&p.Detail)
	c.Require(p.Trouble <= Busy)
}

// Accepted returns the sorted changes that the baseline takes on, given their problems. It reuses the slice.
func Accepted(changes []manifest.Change, problems []Problem) []manifest.Change {
	failed := make(map[string]bool, len(problems))
	for _, p := range problems {
		if p.Trouble != Occupied {
			failed[p.Path] = true
		}
	}
	if len(failed) == 0 {
		return changes
	}
	return manifest.Without(changes, func(c manifest.Change) bool { return failed[c.Path] })
}

// Workers returns how many goroutines compress or write at once. The cap bounds memory on large machines.
func Workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Locate returns, for each of the wanted hashes, a few of the paths in tree that have it.
func Locate(tree *manifest.Node, wanted map[manifest.Hash]bool) map[manifest.Hash][]string {
	const enough = 3
	found := map[manifest.Hash][]string{}
	if len(wanted) == 0 {
		return found
	}
	for path, n := range tree.Where(func(n *manifest.Node) bool {
		return n.Kind == manifest.File && wanted[n.Hash] && len(found[n.Hash]) < enough
	}) {
		found[n.Hash] = append(found[n.Hash], path)
	}
	return found
}
