package watch_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/watch"
)

func TestAWatchOfAllLinksPassesOverRetiredOnes(t *testing.T) {
	w := e2e.New(t, e2e.Files{"a": "a"})
	choice := seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State}
	links, err := seed.JoinAll(choice, w.Dir+"/current", w.Dir+"/retired")
	e2e.Must(t, err)
	seed.All(t.Context(), links, seed.Options{}, func(o seed.Outcome) {
		o.Link.Close()
		if o.Err != nil {
			t.Error(o.Err)
		}
	})
	workspace, err := registry.At(w.State, w.Local.Root)
	e2e.Must(t, err)
	retired, err := workspace.Load("retired")
	e2e.Must(t, err)
	retired.Retired = time.Now().UnixNano()
	e2e.Must(t, errors.Join(retired.Save(), os.RemoveAll(w.Dir+"/retired")))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var events []string
	e2e.Must(t, watch.Run(ctx, choice, watch.Options{AllLinks: true, Report: func(e watch.Event) {
		events = append(events, e.Link+" "+string(e.Kind))
		stop()
	}}))
	if want := []string{"current ready", "current stopped"}; !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
}
