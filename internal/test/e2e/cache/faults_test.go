package cache_test

import (
	"bytes"
	"compress/gzip"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/s3server"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

func TestADamagedObjectIsNamedAndReplaced(t *testing.T) {
	inBothForms(t, func(w *world, suffix string) {
		w.Sow(0, "cache", "push")
		keys := slices.DeleteFunc(w.keys(suffix), func(key string) bool { return len(w.get(key)) < 100_000 })
		sound := w.get(keys[0])
		flipped := bytes.Clone(sound)
		flipped[50_000] ^= 1
		for _, damaged := range [][]byte{sound[:len(sound)/2], w.get(keys[1]), flipped} {
			w.put(keys[0], damaged)
			if result := w.seedRight(link.NoteCacheDamaged); result.Cache.Uploaded.Objects != 1 {
				w.Errorf("one object was damaged: %+v", result.Cache)
			}
		}
		w.seedRight("")
	})
}

func TestAnAgentThatIsNotTheHostsNeverRuns(t *testing.T) {
	w := newWorld(t, e2e.Files{"a": "a"})
	w.Sow(0, "cache", "push")
	agent, err := os.Stat(filepath.Join(e2e.BinDir, "sow-agent"))
	e2e.Must(t, err)
	// It has the right size, which is all that an upload over the link is checked for.
	other := make([]byte, agent.Size())
	copy(other, "#!/bin/sh\ntouch "+w.Dir+"/ran; exit 1\n")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(other)
	e2e.Must(t, packer.Close())
	w.put(w.keys(".agent")[0], packed.Bytes())
	w.seedRight(link.NoteCacheDamaged)
	if _, err := os.Stat(w.Dir + "/ran"); err == nil {
		t.Error("the cache's agent ran")
	}
}

func TestAPruneBesideASeed(t *testing.T) {
	inBothForms(t, func(w *world, _ string) {
		prune := sync.OnceValue(func() error { return w.Command("cache", "prune", "--days", "0").Run() })
		w.onDownload(func(http.ResponseWriter, *http.Request) bool {
			if err := prune(); err != nil {
				w.Error(err)
			}
			return false
		})
		w.seedRight(link.NoteCacheMissed)
	})
}

func TestAnExpiredURL(t *testing.T) {
	inBothForms(t, func(w *world, _ string) {
		// Each download is made with a URL that was rightly signed, and has run out.
		signer := s3.NewPresignClient(w.store.Client, s3.WithPresignExpires(time.Second),
			s3.WithPresignClientFromClientOptions(func(o *s3.Options) { o.BaseEndpoint = &w.front.URL }))
		w.onDownload(func(_ http.ResponseWriter, request *http.Request) bool {
			key := strings.TrimPrefix(request.URL.Path, "/"+s3server.Bucket+"/")
			signed, err := signer.PresignGetObject(request.Context(), &s3.GetObjectInput{Bucket: new(s3server.Bucket), Key: &key})
			if err != nil {
				w.Error(err)
				return true
			}
			_, request.URL.RawQuery, _ = strings.Cut(signed.URL, "?")
			time.Sleep(2 * time.Second)
			return false
		})
		w.seedRight(link.NoteCacheMissed)
	})
}

func TestARemoteThatIsCutOff(t *testing.T) {
	inBothForms(t, func(w *world, suffix string) {
		w.front.Close()
		w.seedRight(link.NoteCacheUnreachable)
		if keys := w.keys(suffix); len(keys) > 0 {
			w.Errorf("uploaded %s for a remote that could not get its agent", keys)
		}
	})
}

func TestAStoreThatStalls(t *testing.T) {
	w := newWorld(t, project(nil))
	w.onDownload(func(_ http.ResponseWriter, request *http.Request) bool {
		<-request.Context().Done()
		return true
	})
	if result := w.seedRight(link.NoteCacheUnreachable); !strings.Contains(result.Notes[0].Message, "too slow") {
		t.Error(result.Notes)
	}
}

func TestAStoreThatIsKilledMidSeed(t *testing.T) {
	w := newWorld(t, project(nil))
	w.Shell(w.Local, commit)
	store, err := s3server.Start(t.Context(), t.TempDir())
	e2e.Must(t, err)
	kill := sync.OnceFunc(store.Close)
	defer kill()
	w.store, w.Env = store, append(w.Env, "AWS_ENDPOINT_URL="+store.URL)
	w.onDownload(func(http.ResponseWriter, *http.Request) bool {
		kill()
		return false
	})
	w.seedRight(link.NoteCacheUnreachable)
	w.seedRight(link.NoteCacheUnavailable)
	w.Sow(1, "cache", "push").Says("connection refused")
}

func TestARemoteWithoutCurl(t *testing.T) {
	for name, notes := range map[string]string{"wget": "", "busybox": link.NoteCacheUnreachable} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, project(nil))
			tools := testenv.BusyboxRoot(t) + "/bin"
			if name == "wget" {
				e2e.Must(t, exec.Command("ln", "-sf", testenv.Need(t, "wget"), tools).Run())
			}
			// Busybox's own shell and timeout would run its wget, whatever the PATH has.
			e2e.Must(t, exec.Command("ln", "-sf", testenv.Need(t, "sh"), testenv.Need(t, "timeout"), tools).Run())
			w.seedRight(notes, "--rsh", strings.Replace(w.separateMachines(), "export ", "export PATH="+tools+" ", 1))
		})
	}
}

func TestAStoreThatNeverAnswersTheHost(t *testing.T) {
	w := newWorld(t, e2e.Files{"a": "a"})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	e2e.Must(t, err)
	defer func() { _ = silent.Close() }()
	w.seedRight(link.NoteCacheUnavailable, "--cache", w.address()+"&endpoint=http://"+silent.Addr().String())
}
