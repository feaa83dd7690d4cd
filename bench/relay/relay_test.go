package relay

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

// connect returns the two ends of one connection through a new relay.
func connect(t *testing.T, shape Shape) (r *Relay, client, server *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	if r, err = Start(listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	r.SetShape(shape)
	if client, err = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: r.Port()}); err != nil {
		t.Fatal(err)
	}
	if server, err = listener.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return r, client, server
}

func TestCarriesAndCountsEachWayPastAHalfClose(t *testing.T) {
	for _, shape := range []Shape{{}, {BitsPerSecond: 400e6, RoundTrip: 4 * time.Millisecond}} {
		r, client, server := connect(t, shape)
		data := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		carry := func(from, to *net.TCPConn, data []byte) {
			go func() {
				_, _ = from.Write(data)
				_ = from.CloseWrite()
			}()
			if got, err := io.ReadAll(to); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%+v: got %d of %d bytes, %v", shape, len(got), len(data), err)
			}
		}
		carry(client, server, data)
		carry(server, client, data[:1001])
		if got, want := r.TakeCounts(), (Counts{Up: 3 << 20, Down: 1001}); got != want {
			t.Errorf("counted %+v, want %+v", got, want)
		}
		if got := r.TakeCounts(); got != (Counts{}) {
			t.Errorf("counted %+v twice", got)
		}
	}
}

func TestFullQueueStopsReadingAndCloseStillEnds(t *testing.T) {
	r, client, server := connect(t, Shape{BitsPerSecond: 1})
	if _, err := client.Write(make([]byte, 4*packetSize)); err != nil {
		t.Fatal(err)
	}
	for r.up.bytes.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	if got := r.TakeCounts().Up; got > packetSize {
		t.Errorf("admitted %d bytes to a full queue", got)
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	if rest, _ := io.ReadAll(server); len(rest) == 4*packetSize {
		t.Error("everything arrived over a stalled link")
	}
}

func TestScheduleQueuesAndEarnsNoCreditWhileIdle(t *testing.T) {
	var l lane
	start := time.Now()
	for _, step := range []struct{ now, leaves time.Duration }{
		{0, time.Millisecond},
		{0, 2 * time.Millisecond},
		{1500 * time.Microsecond, 3 * time.Millisecond},
		{time.Second, 1001 * time.Millisecond},
	} {
		if got := l.transmit(start.Add(step.now), 12_500, 100e6).Sub(start); got != step.leaves {
			t.Errorf("queued at %v: leaves at %v, want %v", step.now, got, step.leaves)
		}
	}
}
