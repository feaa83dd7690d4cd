package agent

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/protocol"
)

// host is a test's end of a connection to a real agent.
type host struct {
	*testing.T
	*protocol.Conn
	hello protocol.Hello
}

func connect(t *testing.T, stateDir, root string) host {
	near, far := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { _ = Serve(context.Background(), far, stateDir) })
	h := host{t, protocol.Host(near, nil), protocol.Hello{Link: "0123abcd", Root: root}}
	t.Cleanup(func() {
		h.Close()
		serving.Wait()
	})
	return h
}

func (h host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h host) greet() (*protocol.Peer, protocol.Welcome) {
	peer := h.Open(protocol.SyncWindow)
	var welcome protocol.Welcome
	h.must(peer.Call(protocol.KindHello, &h.hello, &welcome))
	return peer, welcome
}

// begin returns why the agent would not enter a generation.
func begin(peer *protocol.Peer, m protocol.Begin) error {
	return cmp.Or(peer.Put(protocol.KindBegin, &m), peer.Call(protocol.KindPing, protocol.Empty, protocol.Empty))
}

func TestAGenerationFollowsOnlyTheOneThatItNames(t *testing.T) {
	stateDir, root := t.TempDir(), filepath.Join(t.TempDir(), "ws")
	h := connect(t, stateDir, root)
	peer, welcome := h.greet()
	if welcome.Known || welcome.Contents != protocol.NoRoot {
		t.Fatalf("before the claim: %+v", welcome)
	}
	first := welcome.Generation.Next()
	h.must(begin(peer, protocol.Begin{Claim: true, Next: first}))

	// Another command moves the link on.
	other, _ := connect(t, stateDir, root).greet()
	second := first.Next()
	h.must(begin(other, protocol.Begin{Previous: first, Next: second}))
	if err := begin(peer, protocol.Begin{Previous: first, Next: first.Next()}); !fault.Is(err, protocol.CodeStale) {
		t.Errorf("a stale generation: %v", err)
	}
	if _, welcome := h.greet(); !welcome.Known || welcome.Generation != second {
		t.Errorf("on a new channel: %+v", welcome)
	}
}

func TestBadRequestsEndOnlyTheirChannel(t *testing.T) {
	h := connect(t, t.TempDir(), t.TempDir())
	for name, request := range map[string]func(*protocol.Peer) error{
		"no greeting": func(p *protocol.Peer) error { return p.Put(protocol.KindScan, new(protocol.Scan)) },
		"a link id that climbs": func(p *protocol.Peer) error {
			return p.Put(protocol.KindCall, &protocol.Hello{Link: "../x", Root: h.hello.Root})
		},
		"a sync's request in a call": func(p *protocol.Peer) error {
			return cmp.Or(p.Put(protocol.KindCall, &h.hello), p.Put(protocol.KindPush, new(protocol.Push)))
		},
		"garbage": func(p *protocol.Peer) error { return p.Send(protocol.KindHello, []byte("garbage")) },
	} {
		peer := h.Open(protocol.CallWindow)
		h.must(request(peer))
		if _, _, err := peer.Recv(); !fault.Is(err, "protocol") {
			t.Errorf("%s: %v", name, err)
		}
	}
	h.greet()
}

func TestACommandIsHeldUntilWhatTheHostAssumesIsTrue(t *testing.T) {
	h := connect(t, t.TempDir(), t.TempDir())
	peer, assumed := h.greet()
	command := h.Open(protocol.CallWindow)
	h.must(command.Put(protocol.KindCall, &h.hello))
	h.must(command.Put(protocol.KindExec, &protocol.Exec{Args: []string{"test", "-f", "ready"}, Turn: 1}))
	proceed := func(peer *protocol.Peer, w protocol.Welcome) error {
		h.must(peer.Put(protocol.KindAssume, &protocol.Assume{Fingerprint: w.Fingerprint()}))
		return peer.Call(protocol.KindProceed, &protocol.Proceed{Turn: 1}, protocol.Empty)
	}

	h.must(os.WriteFile(filepath.Join(h.hello.Root, "unexpected"), nil, 0o600))
	if err := proceed(peer, assumed); !fault.Is(err, protocol.CodeStale) {
		t.Fatalf("on a false assumption: %v", err)
	}
	h.must(os.WriteFile(filepath.Join(h.hello.Root, "ready"), nil, 0o600))
	h.must(proceed(h.greet()))
	var exited protocol.Exited
	if h.must(command.Get(protocol.KindExec, &exited)); exited.Status != 0 {
		t.Error("the command ran too early")
	}
}
