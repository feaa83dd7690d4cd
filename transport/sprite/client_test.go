package sprite_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/transport/sprite"
)

func env(pairs ...string) func(string) string {
	return func(key string) string {
		if i := slices.Index(pairs, key); i >= 0 {
			return pairs[i+1]
		}
		return ""
	}
}

// lifecycle takes a client, native or CLI, through every operation.
func lifecycle(t *testing.T, sim simtest.Sim, client *sprite.Client) {
	ctx := t.Context()
	_, err := client.Get(ctx, box)
	wantCode(t, err, sprite.CodeNotFound)
	spec := sprite.Spec{Name: box, Labels: []string{"a"}, Runtime: "dev", Config: sprite.Config{CPUs: 2}}
	created, err := client.Create(ctx, spec)
	must(t, err)
	_, err = client.Create(ctx, spec)
	wantCode(t, err, sprite.CodeConflict)
	must(t, client.SetLabels(ctx, box, []string{"b", `"c"`}))
	if info, err := client.Get(ctx, box); err != nil || info.ID != created.ID || !slices.Equal(info.Labels, []string{"b", `"c"`}) {
		t.Fatalf("got %+v and %v", info, err)
	}

	network := sprite.NetworkPolicy{Rules: []sprite.NetworkRule{{Include: "defaults"}, {Domain: "*.example.com", Action: "deny"}}}
	must(t, client.SetNetworkPolicy(ctx, box, network))
	must(t, client.SetPrivilegePolicy(ctx, box, sprite.PrivilegePolicy{Profile: "minimal", NoNewPrivileges: true}))
	if got, err := client.NetworkPolicy(ctx, box); err != nil || !cmp.Equal(got, network) {
		t.Errorf("got %+v and %v", got, err)
	}
	if got, err := client.PrivilegePolicy(ctx, box); err != nil || got.Profile != "minimal" || !got.NoNewPrivileges {
		t.Errorf("got %+v and %v", got, err)
	}

	const comment = "@it's \"first\"\n"
	first, err := client.CreateCheckpoint(ctx, box, comment)
	must(t, err)
	_, err = client.Run(ctx, box, "cat >later", []byte("x"))
	must(t, err)
	second, err := client.CreateCheckpoint(ctx, box, "")
	must(t, err)
	wantCode(t, client.DeleteCheckpoint(ctx, box, second.ID), sprite.CodeConflict)
	running := started(t, client, "cat")
	must(t, client.Restore(ctx, box, first.ID))
	if running.Wait() == nil {
		t.Error("a command survived the restore")
	}
	if _, err := os.Stat(filepath.Join(sim.Home(box), "later")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a later file survived the restore: %v", err)
	}
	must(t, client.DeleteCheckpoint(ctx, box, second.ID))
	if list, err := client.Checkpoints(ctx, box); err != nil || len(list) != 1 || list[0].Comment != comment {
		t.Errorf("got %+v and %v", list, err)
	}

	sim.SetFaults(spritesim.CheckpointError)
	_, err = client.CreateCheckpoint(ctx, box, "")
	wantCode(t, err, sprite.CodeCheckpoint)
	wantCode(t, client.Restore(ctx, box, first.ID), sprite.CodeCheckpoint)
	must(t, client.Destroy(ctx, box))
	if names, err := client.List(ctx, "b"); err != nil || len(names) != 0 {
		t.Errorf("got %q and %v", names, err)
	}
}

func TestLifecycle(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, spritesim.Survivable)
	lifecycle(t, sim, sim.Client)
}

func TestListFollowsPages(t *testing.T) {
	t.Parallel()
	var want []string
	for i := range 120 {
		want = append(want, fmt.Sprintf("page-%03d", i))
	}
	got, err := simtest.Start(t, 0, append(want, "other")...).Client.List(t.Context(), "page-")
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d names and %v", len(got), err)
	}
}

func TestEnvironment(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"http://example.com", "http://127.0.0.1.example.com", "http://10.0.0.1", "ftp://localhost", "localhost:80",
		"https://me:hunter2@example.com", "https://example.com/?hunter2",
	} {
		_, err := sprite.New(sprite.Options{Getenv: env("SPRITES_TOKEN", "t", "SPRITES_API_URL", address)})
		if wantCode(t, err, "bad_api_url"); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a secret: %v", err)
		}
	}
	sim := simtest.Start(t, 0, box)
	var agent atomic.Value
	sim.SetHook(func(r spritesim.Request) spritesim.Action {
		agent.Store(r.Header.Get("Fly-Client-Agent"))
		return spritesim.Pass
	})
	client, err := sprite.New(sprite.Options{Getenv: env("SPRITE_TOKEN", " "+sim.Token+"\r\n", "SPRITES_API_URL", sim.URL+"/", "FLY_INVOKED_BY", "plugin")})
	must(t, err)
	if _, err := client.Get(t.Context(), box); err != nil || agent.Load() != "plugin" {
		t.Errorf("got the agent %q and %v", agent.Load(), err)
	}
	client, err = sprite.New(sprite.Options{Getenv: env("SPRITES_TOKEN", "wrong", "SPRITES_API_URL", sim.URL)})
	must(t, err)
	_, err = client.Transport(box).Start(t.Context(), "true")
	wantCode(t, err, sprite.CodeUnauthorized)
}

func TestBadNamesNeverBecomePaths(t *testing.T) {
	t.Parallel()
	client := mock(t, sprite.Options{}, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("sent %s", r.URL) })
	for _, name := range []string{"", "ab", "-ab", "ab-", "Abc", "abc\n", "a/../b", "abc?x", strings.Repeat("a", 56)} {
		wantCode(t, client.Destroy(t.Context(), name), "bad_sprite_name")
	}
	for _, id := range []string{"", "..", "v1/../.."} {
		wantCode(t, client.DeleteCheckpoint(t.Context(), box, id), "bad_checkpoint_id")
	}
}

const mockToken = "mock-secret"

func mock(t *testing.T, opts sprite.Options, handle http.HandlerFunc) *sprite.Client {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	opts.Getenv = env("SPRITES_TOKEN", mockToken, "SPRITES_API_URL", server.URL)
	client, err := sprite.New(opts)
	must(t, err)
	return client
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	client := mock(t, sprite.Options{}, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	_, err := client.Get(t.Context(), box)
	wantCode(t, err, sprite.CodeBadReply)
	_, err = client.Transport(box).Start(t.Context(), "true")
	wantCode(t, err, sprite.CodeBadReply)
}

func TestRefusalsThatAreNotRetried(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status           int
		retryAfter, body string
		code             string
	}{
		"RetryAfterPastTheWakeTimeout": {429, "3600", "", sprite.CodeRateLimited},
		"RetryAfterAsADate":            {429, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), "", sprite.CodeRateLimited},
		"RetryAfterInTheBody":          {503, "", `{"error":"sprite_starting","retry_after_seconds":3600}`, sprite.CodeUnavailable},
		"MayHaveBeenCarriedOut":        {502, "", "", sprite.CodeUnavailable},
		"EchoedToken":                  {400, "", "bad header: " + mockToken, sprite.CodeRejected},
		"StreamEndsWithoutAVerdict":    {200, "", `{"type":"info","data":"  ID: v3"}`, sprite.CodeCheckpoint},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			client := mock(t, sprite.Options{}, func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			})
			_, err := client.CreateCheckpoint(t.Context(), box, "")
			if wantCode(t, err, c.code); requests.Load() != 1 || strings.Contains(err.Error(), mockToken) {
				t.Errorf("%d requests gave %v", requests.Load(), err)
			}
		})
	}
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	sim.SetHook(func(spritesim.Request) spritesim.Action { return spritesim.Hang })
	client, err := sprite.New(sprite.Options{Getenv: sim.Getenv, RequestTimeout: 50 * time.Millisecond})
	must(t, err)
	wantCode(t, client.Restore(t.Context(), box, "v0"), sprite.CodeTimeout)
	_, err = client.Transport(box).Start(t.Context(), "true")
	wantCode(t, err, sprite.CodeTimeout)

	client = mock(t, sprite.Options{WakeTimeout: 200 * time.Millisecond}, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	_, err = client.Sessions(t.Context(), box)
	wantCode(t, err, sprite.CodeUnavailable)
}
