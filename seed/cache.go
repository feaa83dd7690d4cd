package seed

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/copy/pack"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/link"
)

// CachePushOptions adjust [CachePush].
type CachePushOptions struct {
	// Platforms are those of the remotes, as in "linux/arm64". Empty is Linux on this machine's architecture.
	Platforms []string
	// DryRun only counts what the cache lacks.
	DryRun bool
}

// CacheReport is how a cache stands.
type CacheReport struct {
	// CacheUse is about the objects that seeds of this workspace use.
	link.CacheUse
	// Total is all that the cache holds, of any workspace.
	Total link.CacheAmount `json:"total"`
}

// CachePruneOptions adjust [CachePrune].
type CachePruneOptions struct {
	// OlderThan is how long an object must have gone unused. 0 is 30 days. Use is recorded to the day.
	OlderThan time.Duration
	// All removes every object, however new.
	All bool
	// DryRun removes nothing.
	DryRun bool
}

// CachePruned says what a prune did.
type CachePruned struct {
	Address string           `json:"address"`
	Removed link.CacheAmount `json:"removed"`
	Kept    link.CacheAmount `json:"kept"`
}

// CachePush uploads what seeds of the link's workspace would, and the cache lacks: the agent, git packs,
// and shards of the files, for remotes that get no history. It does not connect, so the link may
// come from [OpenForPack]. Unlike a seed, it fails if the cache does.
func CachePush(ctx context.Context, l *Link, o CachePushOptions) (*link.CacheUse, error) {
	return withCache(ctx, l, func(ctx context.Context, b *bucket.Bucket) (*link.CacheUse, error) { return fillCache(ctx, l, b, o) })
}

// CacheStatus says how much the cache holds, and what [CachePush] would add. It writes nothing.
func CacheStatus(ctx context.Context, l *Link) (*CacheReport, error) {
	return withCache(ctx, l, func(ctx context.Context, b *bucket.Bucket) (*CacheReport, error) {
		total, err := b.Total(ctx)
		if err != nil {
			return nil, cacheFailed(b, err)
		}
		use, err := fillCache(ctx, l, b, CachePushOptions{DryRun: true})
		if err != nil {
			return nil, err
		}
		return &CacheReport{CacheUse: *use, Total: total}, nil
	})
}

// CachePrune removes the objects that no seed or push has used for some time, and nothing else in the bucket.
// It is safe beside running seeds: one that loses an object sends that content over its link.
func CachePrune(ctx context.Context, l *Link, o CachePruneOptions) (*CachePruned, error) {
	const day = 24 * time.Hour
	if o.OlderThan < 0 {
		return nil, fault.New(fault.Usage, "usage", "an age cannot be negative", "give one such as 30 days")
	}
	before := time.Now().Add(-cmp.Or(o.OlderThan, 30*day))
	if o.All {
		before = time.Now().Add(day) // the store's clock may be ahead
	}
	return withCache(ctx, l, func(ctx context.Context, b *bucket.Bucket) (*CachePruned, error) {
		removed, kept, err := b.Prune(ctx, before, o.DryRun)
		if err != nil {
			return nil, cacheFailed(b, err)
		}
		return &CachePruned{Address: b.Address.String(), Removed: removed, Kept: kept}, nil
	})
}

func withCache[T any](ctx context.Context, l *Link, work func(context.Context, *bucket.Bucket) (*T, error)) (result *T, err error) {
	s := session.Of(l)
	err = s.Use(ctx, func(ctx context.Context) error {
		now, err := s.Load()
		if err != nil {
			return err
		}
		supply, err := s.Cache(now)
		if err != nil {
			return err
		}
		if supply == nil {
			return fault.New(fault.Usage, link.CodeNoCache, "no cache is named", "name one with --cache s3://BUCKET/PREFIX, or in SOW_CACHE")
		}
		result, err = work(ctx, supply.Bucket)
		return err
	})
	return result, err
}

func cacheFailed(b *bucket.Bucket, err error) error {
	return fault.New(fault.Failed, link.CodeCacheFailed, "cannot use the cache "+b.Address.String()+": "+bucket.Explain(err),
		"check that the bucket exists, and the endpoint, region and credentials in the AWS variables or profile")
}

func fillCache(ctx context.Context, l *Link, b *bucket.Bucket, o CachePushOptions) (*link.CacheUse, error) {
	if err := guardHome(l, Options{DryRun: o.DryRun}); err != nil {
		return nil, err
	}
	if len(o.Platforms) == 0 {
		o.Platforms = []string{"linux/" + runtime.GOARCH}
	}
	supply := &bucket.Supply{Bucket: b, ReadOnly: o.DryRun}
	_, err := session.Of(l).Do(ctx, session.Mode{}, func(ctx context.Context, op *session.Operation) error {
		for _, platform := range o.Platforms {
			agents, err := install.NewFinder(op.Host.CacheDir()).Objects(ctx, platform)
			if err != nil {
				return err
			}
			supply.Offer(ctx, agents)
		}
		return offerWorkspace(ctx, op, supply)
	})
	if err != nil {
		return nil, err
	}
	if err := supply.Err(); err != nil {
		return nil, cacheFailed(b, err)
	}
	use, _ := supply.Drain()
	return use, nil
}

func offerWorkspace(ctx context.Context, op *session.Operation, supply *bucket.Supply) error {
	selection, err := op.Selection(ctx)
	if err != nil {
		return err
	}
	git, err := op.LocalGit(ctx, selection)
	if err != nil {
		return err
	}
	git.Cache = supply
	if err := git.FillCache(ctx); err != nil {
		return err
	}
	local, err := op.Scan(ctx)
	if err != nil {
		return err
	}
	shards := pack.Shards(ctx, op.Host.Tree.Root, local, selection.IsSecret)
	if err := selection.Err(); err != nil {
		return err
	}
	supply.Offer(ctx, pack.Objects(shards))
	return context.Cause(ctx)
}
