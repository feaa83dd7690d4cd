package gitsync

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

func (s server) download(q cachedPacks) downloads {
	const atOnce = 8
	r := s.create(q.creation)
	s.fail(os.MkdirAll(r.packDir(), 0o777))
	if s.failed() {
		return nil
	}
	outcomes := make(downloads, len(q.tickets))
	var downloader cache.Downloader
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, ticket := range q.tickets {
		group.Go(func() error {
			outcomes[i] = downloader.Get(s.ctx, ticket, func(pack io.Reader) error {
				return r.installPack(func(draft string) (string, error) { return r.indexListed(pack, ticket.Listing, draft) })
			})
			return nil
		})
	}
	_ = group.Wait() // The host sends what failed.
	s.fail(durable.SyncDir(r.packDir()))
	return outcomes
}

// indexListed writes a pack and its index at draft, and returns its id if it holds exactly the objects of listing.
// Git works out each object's id from the content.
func (r *repo) indexListed(pack io.Reader, listing manifest.Hash, draft string) (id string, err error) {
	if err := r.stream(r.ctx, pack, nil, "index-pack", "--stdin", "--index-version=2", draft+".pack"); err != nil {
		return "", err
	}
	index, err := os.ReadFile(draft + ".idx")
	if err != nil {
		return "", err
	}
	idSize := len(r.orEmptyTree("")) / 2
	if manifest.Sum(indexedIDs(index, idSize)) != listing {
		return "", errors.New("the pack holds other objects")
	}
	// Git names a pack by its checksum, which the index gives ahead of its own.
	return hex.EncodeToString(index[len(index)-2*idSize:][:idSize]), nil
}

// indexedIDs returns the sorted ids in a pack's index of version 2. They follow a header and 256 running counts.
func indexedIDs(index []byte, idSize int) []byte {
	const start = 8 + 256*4
	if len(index) < start {
		return nil
	}
	count := int(binary.BigEndian.Uint32(index[start-4:]))
	return index[start:min(len(index), start+count*idSize)]
}
