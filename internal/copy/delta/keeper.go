package delta

import (
	"slices"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// resendFrom is the size of block that is worth keeping for another seed.
const resendFrom = 256 << 10

// keeper puts one segment's files in the store, on either end, as the bases of their next versions.
type keeper struct {
	store *store.Store
	batch *store.Batch
	// trusting means that what the store lists is not kept again, and may be the base of a patch.
	trusting bool
	members  []store.Member
}

// newKeeper returns the keeper for files of the given size in all. If they are
// retried, the store may be to blame, so they are kept anew.
func newKeeper(s *store.Store, size int64, retried bool) *keeper {
	return &keeper{store: s, batch: s.Batch(), trusting: size >= store.LookFrom && !retried}
}

// inBlock notes a file that stands whole in the segment's block.
func (k *keeper) inBlock(hash manifest.Hash, offset, length int) {
	if length > 0 {
		k.members = append(k.members, store.Member{Hash: hash, FileSize: int64(length), Offset: offset, Length: length})
	}
}

// patched keeps a file that travels as ops on its old version.
func (k *keeper) patched(c manifest.Change, ops, content []byte) {
	if !k.trusting || !k.batch.AddPatch(c.New, c.Old.Hash, ops) {
		k.batch.Add(c.New.Hash, content)
	}
}

// flush stores the files of the block. A Fast one is kept as it is. The files of another are
// compressed again, since reading one back from it would take decompressing all of them.
// With resend, a block that took long to make is kept as well, for the next seed.
func (k *keeper) flush(body block.Block, raw []byte, resend bool) {
	defer k.batch.Flush()
	if len(k.members) == 0 {
		return
	}
	known := k.trusting && !slices.ContainsFunc(k.members, func(m store.Member) bool { return !k.store.Has(m.Hash) })
	if body.Level == block.Fast && !known || resend && body.Level >= block.Default && len(raw) >= resendFrom {
		k.store.Add(body, k.members)
	}
	if known || body.Level == block.Fast {
		return
	}
	for _, m := range k.members {
		// Of what does not compress, only text is worth the disk.
		if content := raw[m.Offset : m.Offset+m.Length]; body.Level != block.Raw || store.IsText(content) {
			k.batch.Add(m.Hash, content)
		}
	}
}
