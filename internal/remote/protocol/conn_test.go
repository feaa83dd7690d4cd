package protocol

import (
	"bytes"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/wire"
)

// connected runs test with both ends of a connection. accepted has the agent's end of each channel.
func connected(t *testing.T, test func(t *testing.T, host *Conn, accepted <-chan *Peer)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		accepted := make(chan *Peer, 16)
		agent := Agent(far, func(p *Peer) { accepted <- p })
		host := Host(near, nil)
		defer agent.Abort(io.EOF)
		defer host.Abort(io.EOF)
		test(t, host, accepted)
	})
}

func open(t *testing.T, host *Conn, accepted <-chan *Peer) (ours, theirs *Peer) {
	ours = host.Open(CallWindow)
	says(t, ours, "hello")
	theirs = <-accepted
	hears(t, theirs, "hello")
	return ours, theirs
}

func says(t *testing.T, p *Peer, text string) {
	t.Helper()
	if err := p.Put(KindData, new(Data(text))); err != nil {
		t.Fatal(err)
	}
}

func hears(t *testing.T, p *Peer, text string) {
	t.Helper()
	var got Data
	if err := p.Get(KindData, &got); err != nil || string(got) != text {
		t.Fatalf("heard %.40q, %v; want %.40q", got, err, text)
	}
}

func TestAChannelThatIsNotReadStopsOnlyItsSender(t *testing.T) {
	connected(t, func(t *testing.T, host *Conn, accepted <-chan *Peer) {
		slow, flood := open(t, host, accepted)
		quick, answering := open(t, host, accepted)
		const pieces, size = 40, 1 << 20
		var sent atomic.Int64
		go func() {
			for range pieces {
				if flood.Send(KindData, make([]byte, size)) == nil {
					sent.Add(size)
				}
			}
		}()
		time.Sleep(10 * time.Minute)
		if sent.Load() == 0 || sent.Load() > CallWindow {
			t.Errorf("%d bytes were sent that nobody read", sent.Load())
		}
		says(t, answering, "not held up")
		hears(t, quick, "not held up")
		for range pieces {
			if _, body, err := slow.Recv(); err != nil || len(body) != size {
				t.Fatalf("%d bytes, %v", len(body), err)
			}
		}
	})
}

func TestAMessageLargerThanItsWindowArrivesWhole(t *testing.T) {
	connected(t, func(t *testing.T, host *Conn, accepted <-chan *Peer) {
		ours, theirs := open(t, host, accepted)
		body := bytes.Repeat([]byte("0123456789"), wire.MaxMessage/9)
		go func() { _ = ours.Send(KindScan, bytes.Clone(body)) }()
		if kind, got, err := theirs.Recv(); kind != KindScan || !bytes.Equal(got, body) {
			t.Errorf("kind %d, %d of %d bytes, %v", kind, len(got), len(body), err)
		}
	})
}

func TestAFailureEndsOnlyItsChannel(t *testing.T) {
	connected(t, func(t *testing.T, host *Conn, accepted <-chan *Peer) {
		failing, failer := open(t, host, accepted)
		dropping, dropped := open(t, host, accepted)
		ours, theirs := open(t, host, accepted)

		says(t, failer, "last words")
		failer.Abort(fault.New(fault.Refused, "no", "not this", "that"))
		hears(t, failing, "last words")
		_, _, err := failing.Recv()
		if e := fault.From(err); e.Code != "no" || e.Class != fault.Refused || !e.Remote {
			t.Errorf("the host got %#v", e)
		}

		dropping.Abort(errors.New("/home/me/private"))
		<-dropped.Cancelled().Done()
		if _, _, err := dropped.Recv(); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("the agent got %v", err)
		}

		ours.Cancel()
		<-theirs.Cancelled().Done()
		says(t, theirs, "wound up")
		hears(t, ours, "wound up")
	})
}

func TestARemoteThatBreaksTheRulesEndsTheConnection(t *testing.T) {
	for name, misbehave := range map[string]func(*Peer){
		"past the window": func(p *Peer) {
			for range 8 {
				_ = p.conn.send(p, KindData, make([]byte, 1<<20))
			}
		},
		"false credit":         func(p *Peer) { _ = p.conn.send(p, kindCredit, codec.Append(nil, number(new(1<<20)))) },
		"a channel of its own": func(p *Peer) { _ = p.conn.Open(CallWindow).Send(KindHello, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			connected(t, func(t *testing.T, host *Conn, accepted <-chan *Peer) {
				_, theirs := open(t, host, accepted)
				misbehave(theirs)
				if err := host.Wait(); !fault.Is(err, "protocol") {
					t.Errorf("the connection ended with %v", err)
				}
				if err := host.Open(CallWindow).Send(KindHello, nil); err == nil {
					t.Error("a new channel works")
				}
			})
		})
	}
}

func TestListedNamesCannotClimb(t *testing.T) {
	for name, valid := range map[string]bool{"a": true, "..": false, "a/b": false, "": false} {
		if err := codec.Decode(codec.Append(nil, codec.Message(&Entries{{Name: name}})), codec.Message(new(Entries))); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func FuzzWhatTheHostDecodes(f *testing.F) {
	f.Add(codec.Append(nil, codec.Message(&Entries{{Name: "a", Target: "b"}})))
	f.Add(codec.Append(nil, codec.Message(&News{Turn: 1, Welcome: Welcome{Root: "/ws"}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, v := range []any{
			new(Entries), new(News), new(Welcome), new(Pushed), new(Peeked), new(Places), new(Exited),
			new(Scanned), new(KeptFile), new(KeptVersions), new(Displaced),
		} {
			if codec.Decode(data, codec.Message(v)) != nil {
				continue
			}
			again := codec.Message(reflect.New(reflect.TypeOf(v).Elem()).Interface())
			if err := codec.Decode(codec.Append(nil, codec.Message(v)), again); err != nil {
				t.Errorf("%T does not survive its own encoding: %v", v, err)
			}
		}
	})
}
