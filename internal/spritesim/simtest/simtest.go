// Package simtest gives a test a Sprites simulator and a client for it.
package simtest

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/spritesim"
	"github.com/sow/sow/internal/testenv"
	"github.com/sow/sow/transport/sprite"
)

// Sim is a simulator that lives as long as the test.
type Sim struct {
	*spritesim.Server
	Client *sprite.Client
}

// Start starts a simulator with the named Sprites, then switches the faults on.
func Start(t testing.TB, faults spritesim.Faults, sprites ...string) Sim {
	t.Helper()
	server, err := spritesim.Start(spritesim.Options{})
	if fault.Is(err, spritesim.CodeUnsupported) {
		testenv.Unavailable(t, "%v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	client, err := sprite.New(sprite.Options{Getenv: server.Getenv})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range sprites {
		if _, err := client.Create(t.Context(), sprite.Spec{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
	server.SetFaults(faults)
	return Sim{server, client}
}

// Kill is a point at which a client dies.
type Kill struct {
	// Request counts from 1.
	Request int
	// After lets the service carry that request out first.
	After bool
}

// Interrupt runs op as a client that dies at the given point: from then on no
// request of it has any effect. It reports whether op got that far, and op's error.
func (s Sim) Interrupt(ctx context.Context, at Kill, op func(context.Context) error) (reached bool, err error) {
	var hit atomic.Bool
	s.SetHook(func(r spritesim.Request) spritesim.Action {
		if r.N < at.Request {
			return spritesim.Pass
		}
		hit.Store(true)
		if r.N == at.Request && at.After {
			return spritesim.LoseReply
		}
		return spritesim.Fail
	})
	defer s.SetHook(nil)
	err = op(ctx)
	return hit.Load(), err
}

// EachKill calls try with each point in turn, before and after every request,
// until try reports that its operation ended short of the point.
func EachKill(t *testing.T, try func(at Kill) (reached bool)) {
	t.Helper()
	n := 1
	for ; try(Kill{Request: n}); n++ {
		try(Kill{Request: n, After: true})
	}
	if n == 1 {
		t.Error("the operation made no request")
	}
}
