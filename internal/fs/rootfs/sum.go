package rootfs

import (
	"io"
	"math/bits"
	"runtime"

	"golang.org/x/sync/errgroup"
	"lukechampine.com/blake3/guts"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/manifest"
)

// BLAKE3 is a binary tree over the content, so a stretch can be hashed
// alone if its size is a power of two that divides its start.
const (
	// sumWindow is what is read at once, and stays in a core's cache until it is hashed.
	sumWindow = 256 << 10
	// sumShare is what one core takes at a time.
	sumShare = 8 << 20
)

// Sum hashes the first size bytes of f, on all cores if they are many. It returns io.EOF if there are fewer.
func (f File) Sum(size int64) (manifest.Hash, error) {
	if size <= sumWindow {
		buf := bufpool.Get(sumWindow)[:size]
		defer bufpool.Put(buf)
		_, err := f.ReadAt(buf, 0)
		return manifest.Sum(buf), err
	}
	shares := make([]guts.Node, (size+sumShare-1)/sumShare)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range shares {
		group.Go(func() (err error) {
			at := int64(i) * sumShare
			shares[i], err = f.subtree(at, min(sumShare, size-at))
			return err
		})
	}
	err := group.Wait()
	root := join(0, size, sumShare, func(at, _ int64) guts.Node { return shares[at/sumShare] })
	root.Flags |= guts.FlagRoot
	output := guts.WordsToBytes(guts.CompressNode(root))
	return manifest.Hash(output[:]), err
}

// CopySum copies all of from, in pieces of up to the given size, and returns how much that was and its hash.
func CopySum(to io.Writer, from io.Reader, piece int) (int64, manifest.Hash, error) {
	hasher := manifest.NewHasher()
	// The wrapper hides any WriteTo, which would choose its own pieces.
	size, err := io.CopyBuffer(io.MultiWriter(hasher, to), struct{ io.Reader }{from}, make([]byte, piece))
	return size, hasher.Sum(), err
}

// subtree returns the node over a stretch of f.
func (f File) subtree(at, size int64) (node guts.Node, err error) {
	buf := bufpool.Get(sumWindow)
	defer bufpool.Put(buf)
	node = join(at, size, sumWindow, func(start, size int64) guts.Node {
		if err == nil {
			_, err = f.ReadAt(buf[:size], start)
		}
		return join(start, size, guts.MaxSIMD*guts.ChunkSize, func(at, size int64) guts.Node {
			return guts.CompressSlice(buf[at-start:][:size], &guts.IV, uint64(at/guts.ChunkSize), 0)
		})
	})
	return node, err
}

// join returns the node over a stretch, from those that part gives for each unit of it, in order.
func join(at, size, unit int64, part func(at, size int64) guts.Node) guts.Node {
	if size <= unit {
		return part(at, size)
	}
	half := int64(1) << (bits.Len64(uint64(size-1)) - 1)
	left, right := join(at, half, unit, part), join(at+half, size-half, unit, part)
	return guts.ParentNode(guts.ChainingValue(left), guts.ChainingValue(right), &guts.IV, 0)
}
