package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/s3server"
	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func TestOnlyTheRestCrossesTheLink(t *testing.T) {
	inBothForms(t, func(w *world, suffix string) {
		cold := w.seedRight("")
		objects := len(w.keys(suffix)) + len(w.keys(".agent"))
		if cold.Cache.Uploaded.Objects != objects || cold.Cache.Downloaded != cold.Cache.Uploaded || objects < 3 {
			w.Errorf("a cold seed, which left %d objects: %+v", objects, cold.Cache)
		}
		warm := w.seedRight("")
		if warm.Cache.Uploaded.Objects != 0 || warm.Cache.Downloaded != cold.Cache.Uploaded || warm.Sent > projectSize/100 {
			w.Errorf("a warm seed sent %d bytes: %+v", warm.Sent, warm.Cache)
		}
		w.Shell(w.Local, "echo edit >>src/7/file; test ! -e .git || git commit -qam edit")
		// In git, the root's tree changes too, and that of src.
		if edited := w.seedRight(""); edited.Cache.Uploaded.Objects > 2 || edited.Cache.Found.Objects < 2 {
			w.Errorf("after one edit: %+v", edited.Cache)
		}
	})
}

func TestManyTargetsUploadOnce(t *testing.T) {
	inBothForms(t, func(w *world, _ string) {
		args := []string{"seed", "--rsh", w.separateMachines(), "--json", "."}
		var trees []e2e.Tree
		for range 3 {
			target, tree := w.newRemote()
			args, trees = append(args, target), append(trees, tree)
		}
		uploaded, objects := 0, 0
		for i, target := range e2e.Result[struct {
			Targets []struct{ Result seed.Result }
		}](w.Sow(0, args...)).Targets {
			trees[i].Is(w.Local.Files())
			uploaded += target.Result.Cache.Uploaded.Objects
			objects += target.Result.Cache.Downloaded.Objects
		}
		if stored := len(w.keys("")); uploaded != stored || objects != 3*stored {
			w.Errorf("%d uploads and %d downloads of %d objects", uploaded, objects, stored)
		}
	})
}

func TestAPushFromAnotherCloneWarmsTheCache(t *testing.T) {
	w := newWorld(t, project(nil))
	w.Shell(w.Local, commit+"; echo more >>src/1/file; "+commit+"; umask 077; git clone -q --no-local . ../ci")
	if status := e2e.Result[seed.CacheReport](w.Sow(0, "cache", "status", "--json")); status.Missing < 3 || status.Total.Objects != 0 {
		t.Errorf("an empty cache: %+v", status)
	}
	w.Sow(0, "cache", "push", "../ci", "--dry-run").Says("Would upload")
	if keys := w.keys(""); len(keys) > 0 {
		t.Fatalf("a dry run uploaded %s", keys)
	}
	w.Sow(0, "cache", "push", "../ci").Says("Uploaded")
	w.Sow(0, "cache", "status").Says("lacks 0")

	w.Env = append(w.Env, "AWS_ACCESS_KEY_ID="+s3server.ReaderKey)
	for _, history := range []string{"200", "none"} {
		if result := w.seedRight("", "--history", history); result.Sent > projectSize/100 {
			t.Errorf("with history %s, sent %d bytes: %+v", history, result.Sent, result.Cache)
		}
	}
	w.Shell(w.Local, "echo edit >>src/7/file; git commit -qam edit")
	if result := w.seedRight(link.NoteCacheUnavailable); result.Cache.Downloaded.Objects < 2 {
		t.Errorf("a reader does not use what is there: %+v", result.Cache)
	}
	w.Sow(1, "cache", "push").Says("AccessDenied")
}

func TestStockTarExtractsTheShards(t *testing.T) {
	w := newWorld(t, project(e2e.Files{".wh.file": "an ordinary file"}))
	w.Sow(0, "cache", "push")
	w.Remote.Write(e2e.Files{"link": "-> run"})
	for _, key := range w.keys(".tar.zst") {
		e2e.Must(t, os.WriteFile(w.Dir+"/shard", w.get(key), 0o600))
		for line := range strings.Lines(w.Shell(w.Remote, "TZ=UTC tar --zstd -tvf ../shard; tar --zstd -xf ../shard")) {
			if !strings.Contains(line, " 0/0 ") || !strings.Contains(line, " 1970-01-01 00:00 ") {
				t.Errorf("an owner or a time: %s", line)
			}
		}
	}
	w.Remote.Is(w.Local.Files())
}

func TestTheCacheHoldsNothingThatStaysHome(t *testing.T) {
	const hush = "HUSH, at a length that is worth a reference, and not only a few bytes on the link"
	for name, flags := range map[string][]string{
		"packs": nil, "packs of all": {"--all", "--history", "all"}, "shards": {"--history", "none"}, "shards of all": {"--history", "none", "--all"},
		"history with an excluded file": {"--history", "all", "--exclude", "/private"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, e2e.Files{"public": "PUBLIC" + hush[4:], "dir/edited": "old", "dir/hidden": "old", "conf/.env": hush + "1", ".gitignore": "built\n"})
			if len(flags) > 3 {
				w.Local.Write(e2e.Files{"private/file": hush + "0"})
			}
			w.Shell(w.Local, commit+"; git update-index --assume-unchanged dir/hidden")
			w.Local.Write(e2e.Files{
				"dir/edited": hush + "2", "dir/hidden": hush + "3", "staged": hush + "4", "untracked": hush + "5", "built": hush + "6", "id_rsa": hush + "7",
			})
			w.Shell(w.Local, "git add staged; git init -q ../objects")
			w.Sow(0, append([]string{"cache", "push"}, flags...)...)
			_, remote := w.seedNew(flags...)
			if got := remote.Files(); got["staged"] != hush+"4" || got["conf/.env"] != hush+"1" {
				t.Errorf("the remote has %q", got)
			}
			var held string
			for _, key := range append(w.keys(".pack"), w.keys(".tar.zst")...) {
				e2e.Must(t, os.WriteFile(w.Dir+"/object", w.get(key), 0o600))
				script := "zstd -dc <../object"
				if strings.HasSuffix(key, ".pack") {
					script = "cd ../objects; git unpack-objects <../object; git cat-file --batch-all-objects --batch"
				}
				held += w.Shell(w.Local, script)
			}
			if strings.Contains(held, "HUSH") || strings.Contains(held, ".env") || !strings.Contains(held, "PUBLIC") {
				t.Errorf("the cache holds %q", strings.ReplaceAll(held, "\x00", ""))
			}
		})
	}
}

func TestAPlainDirectoryCachesNoSecretEvenWithAll(t *testing.T) {
	w := newWorld(t, e2e.Files{"a": "a", ".env": "HUSH", "nested/committed": "c"})
	w.Shell(w.Local, "cd nested; "+commit+"; echo HUSH >uncommitted")
	w.seedRight("", "--all")
	e2e.Must(t, os.WriteFile(w.Dir+"/shard", w.get(w.keys(".tar.zst")[0]), 0o600))
	if got := w.Shell(w.Local, "tar --zstd -tf ../shard"); got != "a\nnested/committed\n" {
		t.Errorf("the shard holds %q", got)
	}
}

func TestAURLIsKeptNowhereAndOnlyReadsItsObject(t *testing.T) {
	inBothForms(t, func(w *world, _ string) {
		tools := e2e.Tree{TB: w.TB, Root: w.Dir + "/tools"}
		tools.Write(e2e.Files{"curl*": fmt.Sprintf("#!/bin/sh\n{ echo \"$*\"; env | grep -v ^AWS; } >>%s/calls\nexec %s \"$@\"\n", w.Dir, testenv.Need(w, "curl"))})
		w.Env = append(w.Env, "PATH="+tools.Root+":"+e2e.BinDir+":"+os.Getenv("PATH"))
		w.seedRight("")
		if kept := w.Shell(w.Local, "test -s ../calls; grep -rl -e X-Amz-Signature -e "+s3server.SecretKey+" .. || true"); kept != "" {
			w.Errorf("a signed URL or a key is in %s", kept)
		}
		urls := w.takeURLs()
		path, _, _ := strings.Cut(urls[0], "?")
		_, query, _ := strings.Cut(urls[1], "?")
		for _, try := range []struct {
			method, url string
			want        int
		}{{"GET", urls[0], 200}, {"PUT", urls[0], 403}, {"DELETE", urls[0], 403}, {"GET", path, 403}, {"GET", path + "?" + query, 403}} {
			request, err := http.NewRequest(try.method, try.url, http.NoBody)
			e2e.Must(w, err)
			response, err := w.front.Client().Do(request)
			e2e.Must(w, err)
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			if response.StatusCode != try.want {
				w.Errorf("%s %s: %s", try.method, try.url, response.Status)
			}
		}
	})
}

func TestWhatNamesTheCache(t *testing.T) {
	w := newWorld(t, e2e.Files{"a": "a"})
	if result := w.seedRight("", "--cache", "none"); result.Cache != nil || len(w.keys("")) > 0 {
		t.Errorf("none used a cache: %+v", result.Cache)
	}
	w.Env = append(w.Env, "SOW_CACHE=")
	w.seedRight("", "--cache", w.address(), "--name", "cached")
	w.Sow(0, "cache", "status", "--target", "cached").Says("lacks 0")
	w.Sow(2, "cache", "status").Says("no cache is named")
	for address, cause := range map[string]string{
		"bucket/prefix": "not an s3://", "s3://key:word@bucket": "holds credentials", "s3://bucket?endpont=x": "no option endpont", "s3://b?endpoint=x": "no plain URL",
	} {
		w.Sow(2, "seed", ".", "../never", "--cache", address).Says(cause)
	}
	w.Sow(1, "cache", "status", "--cache", "s3://no-such-bucket").Says("NoSuchBucket")
	w.Local.Write(e2e.Files{"sow.toml": "cache = \"" + w.address() + "\"\n"})
	w.Sow(2, "seed", ".", "../never").Says("cache")
}

func TestPruneRemovesOnlyOldObjectsOfSow(t *testing.T) {
	w := newWorld(t, project(nil))
	w.Sow(0, "cache", "push")
	ours := len(w.keys(""))
	w.put(w.prefix+"/theirs", []byte("x"))
	w.put(w.prefix+"/sow1/theirs.tar.zst", []byte("x"))
	for _, step := range []struct {
		flags         string
		removed, left int
	}{{"--days 1", 0, ours + 2}, {"--days 0 --dry-run", ours, ours + 2}, {"--days 0", ours, 2}} {
		pruned := e2e.Result[seed.CachePruned](w.Sow(0, strings.Fields("cache prune --json "+step.flags)...))
		if left := len(w.keys("")); pruned.Removed.Objects != step.removed || left != step.left {
			t.Errorf("%s: %+v, and %d objects left", step.flags, pruned, left)
		}
	}
}

func TestUsingAnOldObjectRenewsIt(t *testing.T) {
	w := newWorld(t, e2e.Files{"a": "a"})
	w.Sow(0, "cache", "push")
	key := w.keys(".tar.zst")[0]
	content := string(w.get(key))
	w.onDownload(func(out http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodHead {
			out.Header().Set("Last-Modified", time.Now().AddDate(0, 0, -2).UTC().Format(http.TimeFormat))
		}
		return request.Method == http.MethodHead
	})
	w.Sow(0, "cache", "push", "--cache", w.address()+"&endpoint="+w.front.URL).Says("Uploaded 0 objects")
	renewed, err := w.store.Client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new(s3server.Bucket), Key: &key})
	e2e.Must(t, err)
	if renewed.Metadata["used"] == "" || string(w.get(key)) != content {
		t.Errorf("after its use, the object has %d bytes and %v", *renewed.ContentLength, renewed.Metadata)
	}
}

func TestWorkGoesOnAfterACachedSeed(t *testing.T) {
	for name, prepare := range map[string]string{
		"sha256":    "git init -q --object-format=sha256; " + commit,
		"submodule": "(mkdir sub; cd sub; seq 100 >file; " + commit + "); git init -q; git submodule -q add ./sub; " + commit,
		"shallow":   commit + "; for i in 1 2 3; do echo $i >>other; " + commit + "; done",
		"no commit": "git init -q; git add -A",
	} {
		t.Run(name, func(t *testing.T) {
			lines := strings.Repeat("line\n", 100)
			w := newWorld(t, e2e.Files{"text": lines})
			w.Shell(w.Local, prepare)
			result, remote := w.seedNew("--history", "2")
			remote.Is(w.Local.Files())
			if fromCache := result.Cache.Downloaded.Objects; fromCache != len(w.keys("")) || fromCache < 2 && name != "no commit" {
				t.Errorf("%+v, %+v", result.Cache, result.Notes)
			}
			w.Local.Write(e2e.Files{"text": "here\n" + lines})
			w.Shell(remote, "git fsck; git submodule foreach git fsck; echo there >>text")
			w.Sow(0, "pull")
			if got := w.Local.Files()["text"]; got != "here\n"+lines+"there\n" {
				t.Errorf("merged to %q", got)
			}
		})
	}
}

func TestShardsComeFromTheCacheOverAnyChannel(t *testing.T) {
	for _, channel := range []string{"text", "calls"} {
		t.Run(channel, func(t *testing.T) {
			w := newWorld(t, project(nil))
			result := w.seedRight("", "--rsh", "sandbox-sim -log -dir "+w.Dir+"/sandbox "+channel)
			if result.Cache == nil || result.Cache.Downloaded.Bytes < projectSize {
				t.Errorf("%+v", result.Cache)
			}
			if channel == "calls" {
				seen, err := sandboxsim.Provider{Dir: w.Dir + "/sandbox"}.ReadLog()
				if err != nil || bytes.Contains(seen, []byte("X-Amz-")) {
					t.Errorf("a signed URL is in the provider's log, or there is none: %v", err)
				}
			}
		})
	}
}

func TestARemoteDownloadsWhileUploadsGoOn(t *testing.T) {
	w := newWorld(t, project(nil))
	downloading, downloads := context.WithTimeout(w.Context(), 2*time.Minute)
	defer downloads()
	w.onDownload(func(http.ResponseWriter, *http.Request) bool {
		downloads()
		return false
	})
	// The host's endpoint holds the first shard back until the remote has asked for another.
	var first sync.Once
	store := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.store.Address})
	slow := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		held := false
		if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, ".tar.zst") {
			first.Do(func() { held = true })
		}
		if held {
			<-downloading.Done()
		}
		store.ServeHTTP(out, request)
	}))
	defer slow.Close()
	w.Env = append(w.Env, "AWS_ENDPOINT_URL="+slow.URL)
	result := w.seedRight("")
	if !errors.Is(downloading.Err(), context.Canceled) || result.Cache.Downloaded != result.Cache.Uploaded {
		t.Errorf("the wait for a download: %v; the cache: %+v", downloading.Err(), result.Cache)
	}
}
