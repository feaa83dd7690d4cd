// Package simtest gives a test a Sprites simulator and a client for it.
package simtest

import (
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/testenv"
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
	return StartWith(t, spritesim.Options{Faults: faults}, sprites...)
}

// StartWith is Start with all of the simulator's options.
func StartWith(t testing.TB, options spritesim.Options, sprites ...string) Sim {
	t.Helper()
	faults := options.Faults
	options.Faults = 0
	server, err := spritesim.Start(options)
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
