package channels_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

func TestAProvidersLogShowsNothingThatCallsCarry(t *testing.T) {
	for name, offer := range map[string]func(sandboxsim.Provider) transport.Sandbox{
		"run only":    func(p sandboxsim.Provider) transport.Sandbox { return transport.Sandbox{Run: p.Run} },
		"put and get": sandboxsim.Provider.Sandbox,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			provider := sandboxsim.Provider{Dir: w.Dir, Log: true, RepeatEvery: 3}
			calls := transport.NewCalls(offer(provider))
			defer func() { e2e.Must(t, calls.Shutdown(context.Background())) }()
			// Compression would hide anything but noise from the search below.
			secret, token := noise(6, 200), "TOKEN=Zq8#vX2!kLp0"
			w.Local.Write(files{".env": secret})
			options := seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Transport: calls}
			options.Settings.Secrets = []link.Secret{{Local: w.Local.Path(".env"), Remote: ".env"}}
			l, err := seed.Join(options, w.Remote.Root)
			e2e.Must(t, err)
			_, err = seed.Seed(t.Context(), l, seed.Options{})
			l.Close()
			e2e.Must(t, err)

			// A link that knows its remote sends its first request without waiting.
			l, err = seed.Open(options)
			e2e.Must(t, err)
			defer l.Close()
			var output strings.Builder
			_, err = seed.Exec(t.Context(), l, seed.ExecOptions{Args: []string{"cat", ".env", "large"}, Env: []string{token}, Stdout: &output})
			if err != nil || output.String() != secret+w.Local.Files()["large"] {
				t.Fatalf("the command printed %d bytes: %v", output.Len(), err)
			}

			seen, err := provider.ReadLog()
			e2e.Must(t, err)
			if !bytes.Contains(seen, []byte("SOW_LINK=")) {
				t.Error("the log does not even show the script that starts the agent")
			}
			for what, text := range map[string]string{"secret": secret[50:70], "variable": token, "file": w.Local.Files()["large"][5000:5020]} {
				if bytes.Contains(seen, []byte(text)) {
					t.Errorf("the log shows the %s", what)
				}
			}
		})
	}
}
