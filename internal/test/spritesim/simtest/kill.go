package simtest

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/test/spritesim"
)

// Record returns the requests that the service gets while op runs.
func (s Sim) Record(op func()) []spritesim.Request {
	var mu sync.Mutex
	var requests []spritesim.Request
	s.SetHook(func(r spritesim.Request) spritesim.Action {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r)
		return spritesim.Pass
	})
	defer s.SetHook(nil)
	op()
	mu.Lock()
	defer mu.Unlock()
	return requests
}

// Kill is a point at which a client dies.
type Kill struct {
	// Request counts from 1.
	Request int
	// After lets the service carry that request out first.
	After bool
}

// Action is the hook of a client that dies at k: from then on no request of it has any effect.
func (k Kill) Action(r spritesim.Request) spritesim.Action {
	switch {
	case r.N < k.Request:
		return spritesim.Pass
	case r.N == k.Request && k.After:
		return spritesim.LoseReply
	}
	return spritesim.Fail
}

// Kills returns the points before each of an operation's requests, and after each that can change something.
func Kills(t testing.TB, requests []spritesim.Request) []Kill {
	t.Helper()
	if len(requests) == 0 {
		t.Fatal("the operation made no request")
	}
	var kills []Kill
	for _, r := range requests {
		kills = append(kills, Kill{Request: r.N})
		if r.Method != http.MethodGet || r.Header.Get("Upgrade") != "" {
			kills = append(kills, Kill{Request: r.N, After: true})
		}
	}
	return kills
}

// Together runs a subtest for each case. They mostly wait, so more run at once than t.Parallel would let.
func Together[T any](t *testing.T, cases []T, try func(*testing.T, T)) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(4)
	for _, c := range cases {
		group.Go(func() error {
			t.Run(fmt.Sprint(c), func(t *testing.T) { try(t, c) })
			return nil
		})
	}
	_ = group.Wait()
}
