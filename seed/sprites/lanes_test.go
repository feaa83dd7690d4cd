package sprites_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/agent"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
	"github.com/sow/sow/transport/sprite"
)

const (
	box  = "box"
	card = "Fix 'it' $(now)\r\n\x00card-text"
)

func TestMain(m *testing.M) {
	if agent.Invoked() {
		os.Exit(agent.Main())
	}
	install.UseSelf()
	m.Run()
}

var agreed = link.DiscardOptions{Yes: true}

// world has a Sprites service, and a workspace with the one file "source".
type world struct {
	*testing.T
	simtest.Sim
	options seed.LinkOptions
	terms   link.DiscardOptions
}

func newWorld(t *testing.T, faults spritesim.Faults) world {
	testenv.Need(t, "git")
	w := world{T: t, Sim: simtest.Start(t, faults), terms: agreed}
	credentials := link.Credentials{Token: w.Token, APIURL: w.Getenv("SPRITES_API_URL")}
	w.options = seed.LinkOptions{Dir: t.TempDir(), StateDir: t.TempDir(), Credentials: credentials}
	w.must(os.WriteFile(filepath.Join(w.options.Dir, "source"), []byte("seeded\n"), 0o644))
	return w
}

// lanes returns those of the Sprite, with a setup command.
func (w world) lanes(script string) *sprites.Lanes {
	w.Helper()
	w.options.Settings.Setup = script
	lanes, err := sprites.OpenLanes(w.options, box)
	w.must(err)
	return lanes
}

// records returns the directory of the witness and the receipts.
func (w world) records() string { return filepath.Join(w.options.StateDir, "sprites", box) }

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) sh(script string) string {
	w.Helper()
	out, err := w.Client.Run(w.Context(), box, script, nil)
	w.must(err)
	return string(out)
}

// file returns a remote file's text, or "" if it is missing.
func (w world) file(remotePath string) string {
	data, _ := os.ReadFile(filepath.Join(w.Home(box), strings.TrimPrefix(remotePath, sprite.Home)))
	return string(data)
}

func (w world) bake(ctx context.Context, script string) error {
	_, err := w.lanes(script).Bake(ctx, sprites.BakeOptions{DiscardOptions: w.terms})
	return err
}

func (w world) prepare(ctx context.Context, script string) (link.LaneReceipt, error) {
	result, err := w.lanes(script).Prepare(ctx, sprites.PrepareOptions{DiscardOptions: w.terms, Card: []byte(card)})
	return result.Receipt, err
}

func (w world) status() link.LaneStatus {
	w.Helper()
	status, err := w.lanes("").Status(w.Context())
	w.must(err)
	return status
}

func (w world) checkpoints() []sprite.Checkpoint {
	w.Helper()
	list, err := w.Client.Checkpoints(w.Context(), box)
	w.must(err)
	return list
}

func (w world) wantRefused(err error) {
	w.Helper()
	if err == nil || fault.From(err).Class != fault.Refused {
		w.Fatalf("got %v, want a refusal", err)
	}
}

func TestLanesStartFromTheBaseline(t *testing.T) {
	t.Parallel()
	w := newWorld(t, spritesim.Survivable&^spritesim.RateLimit&^spritesim.SlowWake)
	w.must(w.bake(t.Context(), "echo baked >tool"))
	first, err := w.prepare(t.Context(), "git init -q && git add source && git commit -qm x && echo dirty >~/tool")
	w.must(err)
	if first.State != link.LanePrepared || w.file(first.CardPath) != card || w.file(first.WorkPath+"/source") != "seeded\n" {
		t.Fatalf("got %+v with the card %q", first, w.file(first.CardPath))
	}
	if got := w.sh("git -C " + first.WorkPath + " log --format=%ae"); got != "lane@sow.invalid\n" {
		t.Errorf("the git identity is %q", got)
	}

	second, err := w.prepare(t.Context(), "echo remote-log >&2; exit 7")
	if !fault.Is(err, "lane_setup_failed") || second.State != link.LaneSetupFailed || second.ExitCode != 7 {
		t.Fatalf("got %+v and %v", second, err)
	}
	if w.file(first.CardPath) != "" || w.file("tool") != "baked\n" {
		t.Error("the second lane inherited from the first")
	}
	saved, err := os.ReadFile(second.Path)
	w.must(err)
	for _, private := range []string{"remote-log", "card-text", w.Token, strings.TrimSpace(w.file(".sow-lane"))} {
		if strings.Contains(string(saved), private) {
			t.Errorf("the receipt holds %q", private)
		}
	}
	if s := w.status(); !s.Proven || s.Lane != second.ID || len(s.Receipts) != 2 || s.Receipts[1].State != link.LaneSetupFailed {
		t.Errorf("got %+v", s)
	}
	_, err = w.lanes("").Reset(t.Context(), agreed)
	w.must(err)
	if s := w.status(); !s.Proven || s.Lane != "" {
		t.Errorf("after a reset: got %+v", s)
	}
}

func TestReceiptPrecedesEveryChangeAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	w.must(w.bake(t.Context(), "true"))
	left := make(chan []byte, 1)
	w.SetHook(func(r spritesim.Request) spritesim.Action {
		if strings.HasSuffix(r.URL.Path, "/restore") {
			var data []byte
			if s, _ := w.lanes("").Status(t.Context()); s.Busy && len(s.Receipts) == 1 && s.Receipts[0].State == link.LanePreparing {
				data, _ = os.ReadFile(s.Receipts[0].Path)
			}
			left <- data
		}
		return spritesim.Pass
	})
	receipt, err := w.prepare(t.Context(), "true")
	w.must(err)
	preparing := <-left
	if !strings.Contains(string(preparing), receipt.WorkPath) {
		t.Fatalf("at the restore, the receipt was %q", preparing)
	}
	w.must(os.WriteFile(receipt.Path, preparing, 0o600))
	if got := w.status().Receipts[0].State; got != link.LaneInterrupted {
		t.Errorf("a killed prepare's receipt is %s", got)
	}
}

func TestAnyDoubtRefuses(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(world){
		"NoMarker":    func(w world) { w.sh("rm .sow-lane") },
		"WrongMarker": func(w world) { w.sh("echo other >.sow-lane") },
		"NoWitness":   func(w world) { w.must(os.RemoveAll(w.records())) },
		"DamagedWitness": func(w world) {
			w.must(os.WriteFile(filepath.Join(w.records(), "witness.json"), []byte("{"), 0o600))
		},
		"NoLabels": func(w world) { w.must(w.Client.SetLabels(w.Context(), box, nil)) },
		"TwoCheckpoints": func(w world) {
			_, err := w.Client.CreateCheckpoint(w.Context(), box, w.checkpoints()[0].Comment)
			w.must(err)
		},
		"NoCheckpoint": func(w world) {
			_, err := w.Client.CreateCheckpoint(w.Context(), box, "other")
			w.must(errors.Join(err, w.Client.DeleteCheckpoint(w.Context(), box, w.checkpoints()[0].ID)))
		},
		"Recreated": func(w world) {
			info, err := w.Client.Get(w.Context(), box)
			w.must(errors.Join(err, w.Client.Destroy(w.Context(), box)))
			_, err = w.Client.Create(w.Context(), sprite.Spec{Name: box, Labels: info.Labels})
			w.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 0)
			w.must(w.bake(t.Context(), "true"))
			spoil(w)
			w.sh("echo precious >work")
			_, err := w.prepare(t.Context(), "true")
			w.wantRefused(err)
			_, err = w.lanes("").Reset(t.Context(), agreed)
			w.wantRefused(err)
			w.wantRefused(w.bake(t.Context(), "rm work"))
			if s, _ := w.lanes("").Status(t.Context()); s.Proven || len(s.Receipts) > 0 || w.file("work") != "precious\n" {
				t.Errorf("got %+v, and the work is %q", s, w.file("work"))
			}
		})
	}
}

func TestNoRestoreWithoutConsentOrAReceipt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	w.terms = link.DiscardOptions{}
	w.must(w.bake(t.Context(), "true"))
	w.sh("echo precious >work")
	_, err := w.prepare(t.Context(), "true")
	w.wantRefused(err)
	w.wantRefused(w.bake(t.Context(), "true"))

	w.terms = agreed
	moved := filepath.Join(t.TempDir(), "moved")
	w.must(errors.Join(os.Rename(w.records(), moved), os.Symlink(moved, w.records())))
	_, err = w.prepare(t.Context(), "true")
	w.wantRefused(err)
	if entries, _ := os.ReadDir(moved); len(entries) != 1 || w.file("work") != "precious\n" {
		t.Errorf("the link's target holds %v, and the work is %q", entries, w.file("work"))
	}
}

func TestABaselineHoldsNoKeptVersions(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t, 0), ".local/state/sow/remote/links/id"
	w.must(w.bake(t.Context(), "mkdir -p "+dir+"/kept && echo old | tee "+dir+"/kept/version >"+dir+"/baseline"))
	if w.file(dir+"/kept/version") != "" || w.file(dir+"/baseline") == "" {
		t.Error("the bake left kept data, or took more")
	}
}

func TestBakeRefusesCredentials(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	w.must(w.bake(t.Context(), "mkdir .ssh && echo host >.ssh/known_hosts && git config --global url.a.insteadOf ssh://git@host/"))
	for place, script := range map[string]string{
		"gh/hosts.yml":       "mkdir -p .config/gh && echo 'oauth_token: hunter2' >.config/gh/hosts.yml",
		".ssh/deploy":        "echo '-----BEGIN OPENSSH PRIVATE KEY----- hunter2' >.ssh/deploy",
		".netrc":             "echo password hunter2 >.netrc",
		".profile":           "echo export HTTPS_PROXY=http://me:hunter2@proxy >.profile",
		".bashrc":            "echo export ANTHROPIC_API_KEY=hunter2 >.bashrc",
		"section credential": "git config --global credential.helper '!echo hunter2'",
		"section url":        "git config --global url.https://hunter2@host/.insteadOf x",
		".codex/auth.json":   "mkdir .codex && echo hunter2 >.codex/auth.json",
	} {
		err := w.bake(t.Context(), script)
		if w.wantRefused(err); !fault.Is(err, "lane_credentials") || !strings.HasSuffix(err.Error(), place) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", place, err)
		}
	}
	if len(w.checkpoints()) != 1 || !w.status().Proven {
		t.Errorf("the baseline did not survive: %+v", w.checkpoints())
	}
}

// The first bake and prepare are killed, as processes, in internal/test/e2e/sprites.
func TestRebakeKeepsAGoodCheckpointAtEachStep(t *testing.T) {
	t.Parallel()
	baked := func(t *testing.T) world {
		w := newWorld(t, 0)
		// A client that is cut off must not wait for its restore, as it would for a Sprite that restarts.
		w.options.Settings.Sprite.WakeTimeout = time.Nanosecond
		w.must(w.bake(t.Context(), "printf old >tool"))
		return w
	}
	rebake := func(w world) error { return w.bake(w.Context(), "printf new >tool") }
	whole := baked(t)
	simtest.Together(t, simtest.Kills(t, whole.Record(func() { whole.must(rebake(whole)) })), func(t *testing.T, at simtest.Kill) {
		w := baked(t)
		w.SetHook(at.Action)
		if rebake(w) == nil {
			t.Error("a bake that was cut off succeeded")
		}
		w.SetHook(nil)
		// This bake starts from a restore of whichever baseline was committed.
		w.must(w.bake(t.Context(), "mv tool found"))
		if got := w.file("found"); got != "old" && got != "new" || len(w.checkpoints()) != 1 {
			t.Fatalf("the baseline held %q, and the checkpoints are %+v", got, w.checkpoints())
		}
	})
}

func TestCloneRunsUnderAnEmptyEnvironment(t *testing.T) {
	t.Parallel()
	w, git, root := newWorld(t, 0), testenv.Need(t, "git"), t.TempDir()
	origin := exec.Command("sh", "-ec", `git init -q repo; cd repo; git commit -q --allow-empty -m a
git checkout -qb "it's/\$x"; echo topic >file; git add file; git commit -qm b; git checkout -q -`)
	origin.Dir, origin.Env = root, []string{"PATH=" + os.Getenv("PATH"), "EMAIL=t@example.invalid", "GIT_AUTHOR_NAME=t", "GIT_COMMITTER_NAME=t"}
	if out, err := origin.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	host := httptest.NewTLSServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	defer host.Close()
	// The baseline's git accepts the test server's certificate, and shows its environment.
	w.must(w.bake(t.Context(), fmt.Sprintf(`git config --global url.https://127.0.0.1:0/.insteadOf %s && mkdir -p .local/bin &&
printf '#!/bin/sh\nenv >/home/sprite/git-env\nexec %%s -c http.sslVerify=false "$@"\n' "$(command -v git)" >.local/bin/git && chmod +x .local/bin/git`, host.URL)))

	opts := sprites.PrepareOptions{DiscardOptions: agreed, Card: []byte(card), Repo: host.URL + "/repo", Branch: "it's/$x"}
	prepared, err := w.lanes("").Prepare(t.Context(), opts)
	w.must(err)
	r := prepared.Receipt
	if env := w.file("git-env"); w.file(r.WorkPath+"/file") != "topic\n" || strings.Contains(env, "USER=") || !strings.Contains(env, "GIT_TERMINAL_PROMPT=0") {
		t.Errorf("got %+v under %s", r, env)
	}
	if result, err := w.lanes("").Reset(t.Context(), link.DiscardOptions{DryRun: true}); err != nil || len(result.Unpulled) > 0 {
		t.Errorf("a fresh clone has the work %+v: %v", result.Unpulled, err)
	}
	w.sh("cd " + r.WorkPath + ` && git commit -q --allow-empty -m c && echo stashed >file && git stash -q && echo edit >file && echo new >new &&
git worktree add -q --detach ../tree && echo edit >../tree/file && printf '.env\nlib\nlog\n' >.git/info/exclude && touch .env log &&
git init -q lib && git -C lib commit -q --allow-empty -m nested`)
	opts.Branch = "missing"
	prepared, err = w.lanes("").Prepare(t.Context(), opts)
	if r := prepared.Receipt; !fault.Is(err, "lane_clone_failed") || r.State != link.LaneSetupFailed || r.ExitCode == 0 {
		t.Errorf("got %+v and %v", r, err)
	}
	named := prepared.Unpulled
	if len(named) != 1 || fmt.Sprint(named[0].Paths, named[0].Withheld) != "[file new] [.env]" || len(named[0].GitWork) != 4 {
		t.Errorf("before the restore, the work was named as %+v", named)
	}
}

func TestBadInputIsRefusedBeforeAnyRequest(t *testing.T) {
	w := newWorld(t, 0)
	w.SetHook(func(r spritesim.Request) spritesim.Action {
		t.Errorf("the service was asked for %s", r.URL)
		return spritesim.Pass
	})
	for _, opts := range []sprites.PrepareOptions{
		{Branch: "main"},
		{Repo: "https://hunter2@example.com/a/b"},
		{Repo: "https://example.com/a/b?token=hunter2"},
		{Repo: "http://example.com/a/b"},
		{Repo: "git@example.com:a/b"},
		{Repo: "--upload-pack=x/y"},
		{Repo: "a/.."},
		{Repo: "a/b", Branch: "--orphan"},
		{Repo: "a/b", Branch: "a..b"},
		{Repo: "a/b", Card: make([]byte, 1<<20)},
	} {
		opts.Card = append(opts.Card, 'x')
		_, err := w.lanes("").Prepare(t.Context(), opts)
		if err == nil || fault.From(err).Class != fault.Usage || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q, %q: got %v", opts.Repo, opts.Branch, err)
		}
	}
	for _, path := range []string{"/dev/zero", "/dev/null", t.TempDir()} {
		if _, err := sprites.ReadCard(path); !fault.Is(err, "bad_card") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
