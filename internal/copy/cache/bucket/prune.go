package bucket

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/link"
)

// stored is an object in the cache.
type stored struct {
	name string
	size int64
	used time.Time
}

// isOurs reports whether sow could have given an object its name. No other is counted or removed.
func isOurs(name string) bool {
	hash, extension, _ := strings.Cut(name, ".")
	switch extension {
	case "tar.zst", "pack", "agent":
		return len(hash) == 64 && strings.Trim(hash, "0123456789abcdef") == ""
	}
	return false
}

func (b *Bucket) list(ctx context.Context, c client) (objects []stored, err error) {
	pages := s3.NewListObjectsV2Paginator(c, &s3.ListObjectsV2Input{Bucket: &b.Address.Bucket, Prefix: new(b.dir())})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, o := range page.Contents {
			if name, ok := strings.CutPrefix(aws.ToString(o.Key), b.dir()); ok && isOurs(name) {
				objects = append(objects, stored{name: name, size: aws.ToInt64(o.Size), used: aws.ToTime(o.LastModified)})
			}
		}
	}
	return objects, nil
}

// Total sums up all that the cache holds.
func (b *Bucket) Total(ctx context.Context) (total link.CacheAmount, err error) {
	c, err := b.client()
	if err != nil {
		return total, err
	}
	objects, err := b.list(ctx, c)
	for _, o := range objects {
		total.Add(o.size)
	}
	return total, err
}

// Prune removes the objects that were last used before a time. A seed that loses one to it sends that content itself.
func (b *Bucket) Prune(ctx context.Context, before time.Time, dryRun bool) (removed, kept link.CacheAmount, err error) {
	c, err := b.client()
	if err != nil {
		return removed, kept, err
	}
	objects, err := b.list(ctx, c)
	if err != nil {
		return removed, kept, err
	}
	var counting sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxLookups)
	for _, o := range objects {
		group.Go(func() error {
			unused, err := b.unusedSince(ctx, c, o, before)
			if err == nil && unused && !dryRun {
				b.forget(o.name)
				err = b.remove(ctx, c, o.name)
			}
			counting.Lock()
			defer counting.Unlock()
			if err == nil && unused {
				removed.Add(o.size)
			} else {
				kept.Add(o.size)
			}
			return err
		})
	}
	err = group.Wait()
	return removed, kept, err
}

// unusedSince looks at an old object again, since a seed may have used it after it was listed.
func (b *Bucket) unusedSince(ctx context.Context, c client, o stored, since time.Time) (bool, error) {
	if !o.used.Before(since) {
		return false, nil
	}
	now, err := b.lookUp(ctx, c, o.name)
	return now == nil || aws.ToTime(now.LastModified).Before(since), err
}
