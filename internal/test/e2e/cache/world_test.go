// Package cache_test covers seeds through a cache, and the commands for it, against SeaweedFS.
package cache_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/s3server"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/seed"
)

var (
	stopStore   = func() {}
	sharedStore = sync.OnceValues(func() (*s3server.Server, error) {
		dir, err := os.MkdirTemp("", "sow-s3")
		if err != nil {
			return nil, err
		}
		server, err := s3server.Start(context.Background(), dir)
		stopStore = func() {
			if err == nil {
				server.Close()
			}
			_ = os.RemoveAll(dir)
		}
		return server, err
	})
	prefixes atomic.Int32
)

func TestMain(m *testing.M) {
	code := e2e.Main(m, "sandbox-sim")
	stopStore()
	os.Exit(code)
}

// world has a prefix of its own in the store, which its remotes reach at another endpoint than its host.
type world struct {
	*e2e.World
	store  *s3server.Server
	prefix string
	// front is the remotes' endpoint. It passes requests on, unless interfere has answered them.
	front     *httptest.Server
	interfere func(http.ResponseWriter, *http.Request) (answered bool)
	remotes   int

	mu    sync.Mutex
	asked []string
}

func newWorld(t *testing.T, files e2e.Files) *world {
	t.Helper()
	t.Parallel()
	for _, tool := range []string{s3server.Program, "curl", "zstd"} {
		testenv.Need(t, tool)
	}
	store, err := sharedStore()
	e2e.Must(t, err)
	w := &world{World: e2e.New(t, files), store: store, prefix: fmt.Sprint("team/", prefixes.Add(1))}
	w.front = httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(w.front.Close)
	w.Env = slices.Concat(w.Env, s3server.Env, []string{"AWS_ENDPOINT_URL=" + store.URL, "SOW_CACHE=" + w.address()})
	return w
}

func (w *world) address() string {
	return "s3://" + s3server.Bucket + "/" + w.prefix + "?remote_endpoint=" + w.front.URL
}

func (w *world) serve(out http.ResponseWriter, request *http.Request) {
	w.mu.Lock()
	w.asked = append(w.asked, w.front.URL+request.RequestURI)
	interfere, store := w.interfere, w.store
	w.mu.Unlock()
	if interfere != nil && interfere(out, request) {
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: store.Address})
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ServeHTTP(out, request)
}

// onDownload has interfere see each request for a shard or a pack first.
func (w *world) onDownload(interfere func(http.ResponseWriter, *http.Request) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interfere = func(out http.ResponseWriter, request *http.Request) bool {
		return !strings.HasSuffix(request.URL.Path, ".agent") && interfere(out, request)
	}
}

// takeURLs returns those that remotes have used since the last call.
func (w *world) takeURLs() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	asked := w.asked
	w.asked = nil
	return asked
}

// separateMachines is an --rsh on which each host has its own state, and so shares no agent or content with another.
func (w *world) separateMachines() string {
	return `sh -c 'export SOW_STATE_DIR=` + w.Dir + `/machines/$1; shift; exec sh -c "$*"' rsh`
}

func (w *world) newRemote() (target string, tree e2e.Tree) {
	w.remotes++
	tree = e2e.Tree{TB: w.TB, Root: fmt.Sprint(w.Dir, "/remote", w.remotes)}
	return fmt.Sprintf("host%d:%s", w.remotes, tree.Root), tree
}

// seedNew seeds a new machine.
func (w *world) seedNew(flags ...string) (seed.Result, e2e.Tree) {
	w.Helper()
	target, tree := w.newRemote()
	out := w.Sow(0, append([]string{"seed", ".", target, "--rsh", w.separateMachines(), "--json"}, flags...)...)
	if strings.Contains(out.Stdout+out.Stderr, "X-Amz-") {
		w.Errorf("a signed URL was printed: %s%s", out.Stdout, out.Stderr)
	}
	return e2e.Result[seed.Result](out), tree
}

// seedRight is seedNew that must leave a whole copy, and the given notes about the cache.
func (w *world) seedRight(notes string, flags ...string) seed.Result {
	w.Helper()
	result, remote := w.seedNew(flags...)
	remote.Is(w.Local.Files())
	if _, err := os.Stat(remote.Path(".git")); err == nil {
		const describe = "git fsck --no-dangling; git log --format=%H; git status --porcelain"
		if got, want := w.Shell(remote, describe), w.Shell(w.Local, describe); got != want {
			w.Errorf("git on the remote says\n%swant\n%s", got, want)
		}
	}
	var codes []string
	for _, note := range result.Notes {
		if strings.HasPrefix(note.Code, "cache_") {
			codes = append(codes, note.Code)
		}
	}
	if strings.Join(codes, " ") != notes {
		w.Fatalf("notes: %+v, want %q", result.Notes, notes)
	}
	return result
}

// keys returns the world's objects whose names end in suffix.
func (w *world) keys(suffix string) (keys []string) {
	w.Helper()
	listed, err := w.store.Client.ListObjectsV2(w.Context(), &s3.ListObjectsV2Input{Bucket: new(s3server.Bucket), Prefix: new(w.prefix + "/")})
	e2e.Must(w, err)
	for _, object := range listed.Contents {
		if strings.HasSuffix(*object.Key, suffix) {
			keys = append(keys, *object.Key)
		}
	}
	return keys
}

func (w *world) get(key string) []byte {
	w.Helper()
	object, err := w.store.Client.GetObject(w.Context(), &s3.GetObjectInput{Bucket: new(s3server.Bucket), Key: &key})
	e2e.Must(w, err)
	defer func() { _ = object.Body.Close() }()
	content, err := io.ReadAll(object.Body)
	e2e.Must(w, err)
	return content
}

func (w *world) put(key string, content []byte) {
	w.Helper()
	_, err := w.store.Client.PutObject(w.Context(), &s3.PutObjectInput{Bucket: new(s3server.Bucket), Key: &key, Body: bytes.NewReader(content)})
	e2e.Must(w, err)
}

// projectSize is about that of a project, packed or not.
const projectSize = 3_000_000

// project returns enough files for several shards, with more.
func project(more e2e.Files) e2e.Files {
	files := e2e.Files{"run*": "#!/bin/sh\n", "empty": "", "link": "-> run", "odd \n\xff/" + strings.Repeat("long", 50): strings.Repeat("x", 100)}
	random := rand.NewChaCha8([32]byte{})
	for i := range 30 {
		content := make([]byte, projectSize/30)
		_, _ = random.Read(content)
		files[fmt.Sprintf("src/%d/file", i)] = string(content)
	}
	maps.Copy(files, more)
	return files
}

const commit = "git init -q; git add -A; git commit -qm commit"

// inBothForms runs a test on a plain directory, whose objects are shards, and on a checkout, whose objects are git packs.
func inBothForms(t *testing.T, test func(w *world, suffix string)) {
	t.Parallel()
	t.Run("shards", func(t *testing.T) { test(newWorld(t, project(nil)), ".tar.zst") })
	t.Run("packs", func(t *testing.T) {
		w := newWorld(t, project(nil))
		w.Shell(w.Local, commit+"; echo more >>src/1/file; "+commit+"; git tag -am tag v1")
		test(w, ".pack")
	})
}
