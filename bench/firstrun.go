package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/test/s3server"
)

// sowCached is sow with a cache that lies on the remote's LAN, and across the link from the host.
var sowCached = &tool{name: "sow", family: "sow", needs: []string{s3server.Program, "curl"}, seed: sow.seed}

// firstRunRows are a new sandbox's first seed: of checkouts with history, and through a cache.
func firstRunRows() []row {
	return append(
		append(historyRows(corpus.Self, "first-sow", "this repository"), historyRows(corpus.Churn, "first-churn", "a checkout of 2,500 commits")...),
		warmCacheRow(corpus.Go, "cache-warm", "go", seed),
		warmCacheRow(corpus.GoCheckout, "cache-warm-checkout", "go as a checkout with 100 edited files", seedEdited),
		coldCacheRow(corpus.Go, "cache-cold-eight", "go"),
	)
}

// userFirstRunRows are those rows on a directory of the user's.
func userFirstRunRows(c *corpus.Corpus) []row {
	const what = "your directory"
	return append(historyRows(c, "dir-first", what), warmCacheRow(c, "dir-cache-warm", what, seed), coldCacheRow(c, "dir-cache-cold-eight", what))
}

func historyRows(c *corpus.Corpus, name, what string) []row {
	return []row{
		{name, "First seed of " + what, home, c, join(race(seed, sow, rsync), variant("sow-until-setup", untilSetup)), targets(faster(2, rsync))},
		{name + "-image", "First seed of " + what + ", agent in the image", home, c, join(race(seedToImage, sow), race(seed, rsync)), targets(faster(3, rsync))},
	}
}

func warmCacheRow(c *corpus.Corpus, name, what string, w work) row {
	return row{
		name, "Seed " + what + " from a warm cache", home, c,
		join(race(withCache(warm(w)), sowCached), race(w, rsync)), targets(faster(10, rsync), ofRsyncBytes(2)),
	}
}

func coldCacheRow(c *corpus.Corpus, name, what string) row {
	const oneTarget = "sow-1-target"
	entrants := join(
		race(withCache(fanOut(8, nil)), sowCached), race(eightAtOnce, rsync),
		[]entrant{{name: oneTarget, tool: sowCached, work: withCache(fanOut(1, nil))}},
	)
	return row{name, "Seed " + what + " to 8 remotes, cold cache", home, c, entrants, targets(faster(6, rsync), timesVariant(1.2, "bytes", report.Bytes, oneTarget))}
}

// untilSetup times a seed up to the moment at which its setup command starts.
var untilSetup = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	const now = "date +%s.%N >>$STATE/times"
	if err := p.prepare(ctx, "touch $STATE/times && chmod 666 $STATE/times"); err != nil {
		return nil, err
	}
	sample, err := p.timeAndCheck(ctx, now+" && "+p.tool.seed+` --setup "`+now+`"`)
	if err != nil {
		return nil, err
	}
	times, err := os.ReadFile(p.state + "/times")
	if err != nil {
		return nil, err
	}
	var start, setup float64
	_, err = fmt.Sscan(string(times), &start, &setup)
	sample[report.Time] = setup - start
	return sample, err
})

var seedToImage = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	if err := p.prepare(ctx, "$SOW agent install $STATE/remote --quiet"); err != nil {
		return nil, err
	}
	if err := p.handOver(ctx, p.state+"/remote"); err != nil {
		return nil, err
	}
	return p.timeAndCheck(ctx, p.tool.seed)
})

var seedEdited = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	if err := p.ownLocal(); err != nil {
		return nil, err
	}
	if err := p.edit(ctx, editSpread, p.local); err != nil {
		return nil, err
	}
	// A checkout that is in use has an index that knows its files. A copy does not.
	if err := p.prepare(ctx, "git -C $LOCAL status"); err != nil {
		return nil, err
	}
	return p.timeAndCheck(ctx, p.tool.seed)
})

// eightAtOnce runs eight of a tool's seeds side by side.
var eightAtOnce = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	var remotes []string
	for i := range 8 {
		remotes = append(remotes, fmt.Sprint(p.remote, i))
	}
	sample, err := p.time(ctx, "for REMOTE in "+strings.Join(remotes, " ")+"; do "+p.tool.seed+" & done; wait")
	for _, p.remote = range remotes {
		if err == nil {
			err = p.check(ctx)
		}
	}
	return sample, err
})

// withCache gives w an empty cache. What the host uploads crosses the link, and is counted with it.
func withCache(w work) work {
	return func(ctx context.Context, t trial) (report.Sample, error) {
		if err := t.startStore(ctx); err != nil {
			return nil, err
		}
		address := fmt.Sprintf("s3://%s/%d?endpoint=http://127.0.0.1:%d&remote_endpoint=%s", s3server.Bucket, t.pairsMade, t.storeRelay.Port(), t.store.URL)
		t.cacheEnv = append([]string{"SOW_CACHE=" + address}, s3server.Env...)
		return w(ctx, t)
	}
}

// warm fills the cache before w, as CI would: with a state of its own.
func warm(w work) work {
	push := fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		return nil, p.prepare(ctx, "$SOW cache push $LOCAL --all --quiet")
	})
	return func(ctx context.Context, t trial) (report.Sample, error) {
		if _, err := push(ctx, t); err != nil {
			return nil, err
		}
		return w(ctx, t)
	}
}

func (r *rig) startStore(ctx context.Context) error {
	if r.storeRelay != nil {
		return nil
	}
	dir, err := os.MkdirTemp(r.scratch, "store")
	if err != nil {
		return err
	}
	if r.store, err = s3server.Start(ctx, dir); err != nil {
		return err
	}
	r.onClose(func() error {
		r.store.Close()
		return nil
	})
	if r.storeRelay, err = r.relay.Branch(r.store.Address); err == nil {
		r.onClose(r.storeRelay.Close)
	}
	return err
}
