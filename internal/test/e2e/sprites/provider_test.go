package sprites_test

import (
	"context"
	"slices"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

// ownProvider is a provider that sow knows nothing of. Its machine is this one.
type ownProvider struct {
	transport.Transport
	remote e2e.Tree
	calls  []string
	// saved is what the remote held at the checkpoint.
	saved e2e.Files
}

func (*ownProvider) Platform() string { return "" }

func (p *ownProvider) Provision(context.Context, transport.ProvisionOptions) (transport.Provision, error) {
	created := len(p.calls) == 0
	p.calls = append(p.calls, "provision")
	return transport.Provision{
		Machine: &link.Machine{Name: "mine", Created: created}, Checkpoint: true,
		Release: func() { p.calls = append(p.calls, "release") },
	}, nil
}

func (p *ownProvider) FindCheckpoint(context.Context, string) (string, error) { return "first", nil }

func (p *ownProvider) Checkpoint(context.Context, string) (string, error) {
	p.calls, p.saved = append(p.calls, "checkpoint"), p.remote.Files()
	return "first", nil
}

func TestAnotherProviderGetsAWholeFirstRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.Remote.Root = w.Dir + "/machine"
	shell, err := transport.New(transport.Target{Kind: transport.Local, Path: "/"}, transport.Options{})
	e2e.Must(t, err)
	provider := &ownProvider{Transport: shell, remote: w.Remote}
	l, err := seed.Join(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Transport: provider, Settings: seed.Settings{
		Setup: "echo >built", Secrets: []seed.Secret{{Local: ".env"}}, RemoteState: w.Dir + "/remote-state",
	}}, w.Remote.Root)
	e2e.Must(t, err)
	defer l.Close()
	for _, created := range []bool{true, false} {
		result, err := seed.Seed(t.Context(), l, seed.Options{})
		e2e.Must(t, err)
		equal(t, "the machine", *result.Machine, link.Machine{Name: "mine", Created: created, Checkpoint: "first"})
		equal(t, "the Sprite", result.Sprite, nil)
	}
	if want := []string{"provision", "checkpoint", "release", "provision", "release"}; !slices.Equal(provider.calls, want) {
		t.Errorf("the calls were %q", provider.calls)
	}
	if provider.saved["built"] == "" || provider.saved[".env"] != "" || read(w.Remote, ".env") != project[".env"] {
		t.Errorf("the checkpoint had %q", provider.saved)
	}
}
