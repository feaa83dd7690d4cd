package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/fault"
)

// simulate runs a test on a virtual clock, and lets the links drain afterwards.
func simulate(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Hour)
		test(t)
	})
}

var content = sync.OnceValue(func() []byte {
	b := make([]byte, MaxMessage+1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
})

func body(i, size int) []byte { return content()[i%(1<<16):][:size] }

func sendAll(t *testing.T, c *Conn, sizes []int) {
	for i, size := range sizes {
		if err := c.Send(Kind(i), append(bufpool.Get(size)[:0], body(i, size)...)); err != nil {
			t.Errorf("send %d: %v", i, err)
			return
		}
	}
}

func recvAll(t *testing.T, c *Conn, sizes []int) {
	for i, size := range sizes {
		kind, got, err := c.Recv()
		if err != nil || kind != Kind(i) || !bytes.Equal(got, body(i, size)) {
			t.Errorf("message %d: kind %d, %d bytes, %v; want %d bytes", i, kind, len(got), err, size)
			return
		}
		bufpool.Put(got)
	}
}

func transfer(t *testing.T, from, to *Conn, sizes []int) {
	var wg sync.WaitGroup
	wg.Go(func() { sendAll(t, from, sizes) })
	recvAll(t, to, sizes)
	wg.Wait()
}

func mustClose(t *testing.T, conns ...*Conn) {
	t.Helper()
	for _, c := range conns {
		if err := c.Close(); err != nil {
			t.Errorf("close: %v", err)
		}
	}
}

func wantFault(t *testing.T, c *Conn, code string) {
	t.Helper()
	if _, _, err := c.Recv(); !fault.Is(err, code) || errors.Is(err, io.EOF) {
		t.Errorf("got %v, want %s", err, code)
	}
	<-c.Done()
	_ = c.Close()
}

func wantEOF(t *testing.T, c *Conn) {
	t.Helper()
	if _, _, err := c.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want EOF", err)
	}
}

func megabytes(n int) []int { return slices.Repeat([]int{1 << 20}, n) }

func TestSmallExchangeTakesOneRoundTripAndFewBytes(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(&link{delay: time.Second / 50}, &link{delay: time.Second / 50})
		start := time.Now()
		transfer(t, client, server, []int{10})
		transfer(t, server, client, []int{10})
		if took := time.Since(start); took != time.Second/25 {
			t.Errorf("took %v", took)
		}
		mustClose(t, client)
		wantEOF(t, server)
		mustClose(t, server)
		if s := client.Stats(); s.Sent+s.Received > 140 {
			t.Errorf("cost %+v", s)
		}
	})
}

func TestTheRoundTripIsKnownBeforeAnyBulk(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(&link{delay: time.Millisecond}, &link{delay: time.Millisecond})
		for range 2 {
			transfer(t, client, server, []int{10})
			transfer(t, server, client, []int{10})
		}
		if c, s := client.Stats().RoundTrip, server.Stats().RoundTrip; c != 2*time.Millisecond || s != c {
			t.Errorf("the client has %v, and the server %v", c, s)
		}
		mustClose(t, client)
		wantEOF(t, server)
		mustClose(t, server)
	})
}

func TestCleanLinkIsFilledAndMeasured(t *testing.T) {
	for _, rate := range []float64{50e3, 2.5e6, 12.5e6, 100e6} {
		simulate(t, func(t *testing.T) {
			up := wan()
			up.rate = rate
			client, server := connect(up, wan())
			start := time.Now()
			time.AfterFunc(max(250*time.Millisecond, time.Duration(200e3/rate)*time.Second), func() {
				if got := client.Stats().Rate; got < 0.7*rate || got > 1.1*rate {
					t.Errorf("measured %.0f on a link of %.0f", got, rate)
				}
			})
			const total = 24 << 20
			transfer(t, client, server, megabytes(total>>20))
			if took := time.Since(start).Seconds(); took > 1.002*total/rate+0.12 {
				t.Errorf("rate %.0f: took %.3f s", rate, took)
			}
			if s := client.Stats(); s.Sent > total+total/1000 || s.Received > total/1000 {
				t.Errorf("rate %.0f: cost %+v", rate, s)
			}
			mustClose(t, client, server)
		})
	}
}

func TestRateIsTheLinksNotTheSenders(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(wan(), wan())
		for range 12 {
			sendAll(t, client, []int{600 << 10})
			time.Sleep(80 * time.Millisecond)
		}
		if got := client.Stats().Rate; got < 11e6 || got > 14e6 {
			t.Errorf("measured %.0f", got)
		}
		mustClose(t, client, server)
	})
}

func TestABurstIsNoFasterThanTheLink(t *testing.T) {
	for _, c := range []struct {
		rate, least float64
		delay       time.Duration
	}{{12.5e6, 2e6, 20 * time.Millisecond}, {25e6, 15e6, time.Millisecond}, {110e6, 80e6, 100 * time.Microsecond}} {
		simulate(t, func(t *testing.T) {
			client, server := connect(&link{rate: c.rate, delay: c.delay}, &link{rate: c.rate, delay: c.delay})
			transfer(t, client, server, megabytes(2))
			if got := client.Stats().Burst; got < c.least || got > c.rate {
				t.Errorf("a burst of %.0f on a link of %.0f", got, c.rate)
			}
			time.Sleep(2 * burstMemory)
			if got := client.Stats().Burst; got != 0 {
				t.Errorf("an old burst of %.0f still counts", got)
			}
			mustClose(t, client, server)
		})
	}
}

// mangle drops, corrupts or adds bytes about once in every interval bytes, and in
// one write in ten.
func mangle(rng *rand.Rand, interval int) func([]byte, int) []byte {
	return func(p []byte, _ int) []byte {
		for hits := len(p)/interval + rng.IntN(10)/9; hits > 0 && len(p) > 0; hits-- {
			switch at := rng.IntN(len(p)); rng.IntN(4) {
			case 0:
				p = p[:at]
			case 1:
				p = slices.Delete(p, at, min(len(p), at+1+rng.IntN(5000)))
			case 2:
				p[at]++
			default:
				p = slices.Insert(p, at, []byte("warning: \xf5\x9a noise\r\n")...)
			}
		}
		return p
	}
}

func TestDamagedStreamDeliversEverythingBothWays(t *testing.T) {
	for seed := range uint64(30) {
		simulate(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			up, down := wan(), wan()
			up.damage = mangle(rand.New(rand.NewPCG(seed, 1)), 8000<<(seed%8))
			down.damage = mangle(rand.New(rand.NewPCG(seed, 2)), 8000<<(seed%5))
			sizes := make([]int, 60)
			for i := range sizes {
				sizes[i] = rng.IntN(1 << rng.IntN(19))
			}
			client, server := connect(up, down)
			var wg sync.WaitGroup
			wg.Go(func() { transfer(t, client, server, sizes) })
			transfer(t, server, client, sizes)
			wg.Wait()
			mustClose(t, server)
			wantEOF(t, client)
			mustClose(t, client)
		})
	}
}

func TestOverflowingBufferCostsLittle(t *testing.T) {
	simulate(t, func(t *testing.T) {
		down := wan()
		down.damage = func(p []byte, inFlight int) []byte { return p[:min(len(p), max(0, 512<<10-inFlight))] }
		client, server := connect(wan(), down)
		start := time.Now()
		transfer(t, server, client, megabytes(32))
		if took, sent := time.Since(start), server.Stats().Sent; took > 5*time.Second || sent > 44<<20 {
			t.Errorf("took %v and %d bytes", took, sent)
		}
		mustClose(t, client, server)
	})
}

func TestLostGreetingAndLostTail(t *testing.T) {
	simulate(t, func(t *testing.T) {
		up, down := wan(), wan()
		up.damage = dropAll
		client, server := connect(up, down)
		sendAll(t, server, []int{7})
		sendAll(t, client, []int{100})
		time.Sleep(10 * time.Minute)
		if sent := server.Stats().Sent; sent != 0 {
			t.Errorf("the server spoke first: %d bytes", sent)
		}
		up.setDamage(nil)
		recvAll(t, server, []int{100})
		recvAll(t, client, []int{7})

		down.setDamage(func(p []byte, _ int) []byte { return p[:min(len(p), 100)] })
		sendAll(t, server, []int{50000})
		synctest.Wait()
		down.setDamage(nil)
		start := time.Now()
		recvAll(t, client, []int{50000})
		if took := time.Since(start); took > time.Second {
			t.Errorf("recovery took %v", took)
		}
		mustClose(t, client, server)
	})
}

func TestFramesInsidePayloadAreNotFrames(t *testing.T) {
	simulate(t, func(t *testing.T) {
		var recording []byte
		client, server := connect(&link{damage: func(p []byte, _ int) []byte {
			recording = append(recording, p...)
			return p
		}}, &link{})
		transfer(t, client, server, []int{3, 4})
		mustClose(t, client, server)

		up := wan()
		client, server = connect(up, wan())
		time.Sleep(time.Second)
		up.setDamage(func(p []byte, _ int) []byte { return p[1:] })
		if err := client.Send(9, bytes.Clone(recording)); err != nil {
			t.Error(err)
		}
		synctest.Wait()
		up.setDamage(nil)
		if kind, got, err := server.Recv(); kind != 9 || !bytes.Equal(got, recording) {
			t.Errorf("got kind %d, %q, %v", kind, got, err)
		}
		mustClose(t, client, server)
	})
}

func TestSlowReaderBoundsMemoryWithoutStalling(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(wan(), wan())
		sizes := append(megabytes(40), MaxMessage, 0, 1)
		go sendAll(t, client, sizes)
		time.Sleep(10 * time.Minute)
		if s := client.Stats(); s.Sent > 18<<20 {
			t.Errorf("unbounded: %+v", s)
		}
		recvAll(t, server, sizes)
		if sent := client.Stats().Sent; sent > 65<<20 {
			t.Errorf("resent data: %d bytes", sent)
		}
		mustClose(t, client, server)
	})
}

func TestIdleLinkLivesAndDeadLinkStalls(t *testing.T) {
	simulate(t, func(t *testing.T) {
		up, down := wan(), wan()
		client, server := connect(up, down)
		time.Sleep(time.Hour)
		transfer(t, client, server, []int{1})
		if s := client.Stats(); s.Sent > 12000 {
			t.Errorf("an idle hour cost %+v", s)
		}
		up.setDamage(dropAll)
		down.setDamage(dropAll)
		<-client.Done()
		<-server.Done()
		wantFault(t, client, "stalled")
		wantFault(t, server, "stalled")
	})
}

func TestMessagesOutliveALostLink(t *testing.T) {
	simulate(t, func(t *testing.T) {
		up, down := wan(), wan()
		client, server := connect(up, down)
		time.Sleep(time.Second)
		sendAll(t, server, []int{5, 300000})
		synctest.Wait()
		server.Abort(os.ErrDeadlineExceeded)
		sendAll(t, client, []int{1}) // fails to write before the server's messages arrive
		<-client.Done()
		recvAll(t, client, []int{5, 300000})
		wantFault(t, client, "connection_lost")
		_, _, recvErr := server.Recv()
		for _, err := range []error{recvErr, server.Send(0, nil), server.Close()} {
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("after Abort: %v", err)
			}
		}
	})
}

func TestClientCloseWritesItsQueue(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(wan(), wan())
		sendAll(t, client, megabytes(5))
		mustClose(t, client)
		recvAll(t, server, megabytes(5))
		wantEOF(t, server)
		if err := server.Send(0, nil); !fault.Is(err, "connection_lost") {
			t.Errorf("send to a closed peer: %v", err)
		}
		mustClose(t, server)
	})
}

func TestCloseGivesUp(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(wan(), wan())
		sendAll(t, server, megabytes(30))
		time.Sleep(time.Second)
		if err := server.Close(); !fault.Is(err, "stalled") {
			t.Errorf("close with a peer that reads nothing: %v", err)
		}
		_ = client.Close()

		stdin, feed := io.Pipe()
		mustClose(t, Server(duplex{io.NopCloser(stdin), discard{}}, Options{}))
		_ = feed.Close()
	})
}

func TestVersionMismatch(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, s := ends(wan(), wan())
		client, server := Client(c, Options{Version: 1}), Server(s, Options{Version: 2})
		sendAll(t, client, megabytes(3))
		wantFault(t, server, "version_mismatch")
		wantFault(t, client, "version_mismatch")
	})
}

func TestOversizedSend(t *testing.T) {
	simulate(t, func(t *testing.T) {
		client, server := connect(wan(), wan())
		if err := client.Send(0, body(0, MaxMessage+1)); !fault.Is(err, "message_too_large") {
			t.Errorf("got %v", err)
		}
		mustClose(t, client, server)
	})
}

func TestPositionsWrap(t *testing.T) {
	simulate(t, func(t *testing.T) {
		up := wan()
		up.damage = mangle(rand.New(rand.NewPCG(1, 1)), 200000)
		client, server := connect(up, wan())
		const start = 1<<32 - 1<<20
		client.mu.Lock()
		server.mu.Lock()
		client.out.acked, client.out.next, client.out.highest, client.out.end = start, start, start, start
		server.in.received = start
		server.mu.Unlock()
		client.mu.Unlock()
		transfer(t, client, server, megabytes(3))
		client.Abort(io.ErrClosedPipe)
		server.Abort(io.ErrClosedPipe)
	})
}

func osPipes(b *testing.B) (client, server *Conn) {
	upR, upW, err := os.Pipe()
	downR, downW, err2 := os.Pipe()
	if err := errors.Join(err, err2); err != nil {
		b.Fatal(err)
	}
	client, server = Client(duplex{downR, upW}, Options{}), Server(duplex{upR, downW}, Options{})
	b.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func BenchmarkBulk(b *testing.B) {
	client, server := osPipes(b)
	go func() {
		for client.Send(0, bufpool.Get(1<<20)) == nil {
			continue
		}
	}()
	b.SetBytes(1 << 20)
	for b.Loop() {
		_, got, err := server.Recv()
		if err != nil {
			b.Fatal(err)
		}
		bufpool.Put(got)
	}
	go server.Abort(io.ErrClosedPipe)
}

func BenchmarkSmallMessage(b *testing.B) {
	client, server := osPipes(b)
	for b.Loop() {
		err := client.Send(0, make([]byte, 32))
		if _, _, recvErr := server.Recv(); err != nil || recvErr != nil {
			b.Fatal(err, recvErr)
		}
	}
}
