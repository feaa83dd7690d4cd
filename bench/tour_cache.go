package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/test/s3server"
	api "github.com/sow/sow/seed"
)

// These checks ask the command whether the cache lacks anything of the workspace, or holds anything.
const (
	// The Go API has another agent than the command, so it is asked itself, at the stop for the status.
	cacheIsFull  = `[ "$GO_API" ] || $SOW cache status --json | grep -q '"missing":0,'`
	cacheIsEmpty = `$SOW cache status --json | grep -q '"total":{"objects":0,'`
)

// warmUpStore spares the timed push the wait for a store that has just started. Its state is its own.
const warmUpStore = "SOW_STATE_DIR=$STATE/warm-up $SOW cache push --quiet && $SOW cache prune --days 0 --quiet"

var cacheStops = []forkStop{
	{
		name: "cache push", here: warmUpStore + " && " + cacheIsEmpty, check: cacheIsFull,
		args: "cache push", inGo: with(api.CachePush, api.CachePushOptions{}), inSDK: method("cache_push"),
	},
	{name: "cache push again", args: "cache push", inGo: with(api.CachePush, api.CachePushOptions{}), inSDK: method("cache_push")},
	{name: "cache status", args: "cache status", inSDK: method("cache_status"), inGo: checkCacheIsFull},
	{
		name: "cache prune", check: cacheIsEmpty,
		args: "cache prune --days 0", inGo: with(api.CachePrune, api.CachePruneOptions{All: true}), inSDK: method("cache_prune").setting("all"),
	},
}

func checkCacheIsFull(ctx context.Context, l *api.Link) error {
	status, err := api.CacheStatus(ctx, l)
	if err == nil && status.Missing > 0 {
		err = fmt.Errorf("the cache lacks %d objects", status.Missing)
	}
	return err
}

// cacheTourRows time the commands for a cache, which is across the link, through each interface.
func cacheTourRows() []row {
	tour := func(open forkGuide) work { return withCache(inOwnEnvironment(tourFork(cacheStops, open))) }
	return interfaceRows("tour-cache", "The cache", forkUser(cacheStops, s3server.Program), tour)
}

// inOwnEnvironment names the trial's cache to the Go API, which reads this process's environment.
// The credentials stay set, so that nothing can reach a real store.
func inOwnEnvironment(w work) work {
	return func(ctx context.Context, t trial) (report.Sample, error) {
		defer func() { _ = os.Unsetenv("SOW_CACHE") }()
		for _, setting := range t.cacheEnv {
			name, value, _ := strings.Cut(setting, "=")
			if err := os.Setenv(name, value); err != nil {
				return nil, err
			}
		}
		return w(ctx, t)
	}
}
