package seed

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/copy/pack"
	"github.com/sow/sow/manifest"
)

// shardOffer is the part of a transfer that the remote is to download. Its zero value offers nothing.
type shardOffer struct {
	objects []cache.Object
	// paths has the files in them.
	paths map[string]bool
}

// cachesFiles reports whether the next transfer is a first copy whose files go through the cache.
// Where git packs went ahead they hold the committed files, and no other may be cached.
func (p *pusher) cachesFiles() bool {
	return p.cache != nil && p.cache.Usable() && p.standing.Seeding && !p.implied() && !p.offeredShards && p.root == nil
}

// gitCache returns the cache for the packs of a first copy, or nil.
func (p *pusher) gitCache() cache.Supplier {
	if p.cache == nil || !p.cache.Usable() {
		return nil
	}
	return p.cache
}

// offerShards returns the shards that changes need.
func (p *pusher) offerShards(ctx context.Context, changes []manifest.Change) (offer shardOffer) {
	if !p.cachesFiles() || p.lazy {
		return offer
	}
	p.offeredShards = true
	due := func(path string) bool {
		i, ok := manifest.Search(changes, path)
		return ok && changes[i].NeedsContent()
	}
	shards := pack.Shards(ctx, p.Host.Tree.Root, p.local, p.selection.IsSecret)
	shards = slices.DeleteFunc(shards, func(s pack.Shard) bool { return !slices.ContainsFunc(s.Paths, due) })
	offer.objects, offer.paths = pack.Objects(shards), map[string]bool{}
	for _, shard := range shards {
		for _, path := range shard.Paths {
			offer.paths[path] = true
		}
	}
	return offer
}
