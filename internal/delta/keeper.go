package delta

import (
	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/store"
	"github.com/sow/sow/manifest"
)

// keeper puts one segment's files in the store, on either end, as the bases of their next versions.
type keeper struct {
	store   *store.Store
	members []store.Member
	batch   *store.Batch
}

// inBlock notes a file that stands whole in the segment's block.
func (k *keeper) inBlock(hash manifest.Hash, offset, length int) {
	if length > 0 {
		k.members = append(k.members, store.Member{Hash: hash, FileSize: int64(length), Offset: offset, Length: length})
	}
}

// apart keeps a file that does not.
func (k *keeper) apart(hash manifest.Hash, content []byte) {
	if k.batch == nil {
		k.batch = k.store.Batch()
	}
	k.batch.Add(hash, content)
}

// flush stores the block as it travelled. Of one that did not compress, only the text is worth the disk.
func (k *keeper) flush(body block.Block, raw []byte) {
	if body.Level != block.Raw && len(k.members) > 0 {
		k.store.Add(body, k.members)
	} else {
		for _, m := range k.members {
			if content := raw[m.Offset : m.Offset+m.Length]; store.IsText(content) {
				k.apart(m.Hash, content)
			}
		}
	}
	if k.batch != nil {
		k.batch.Flush()
	}
}
