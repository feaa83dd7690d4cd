// Package relay forwards loopback TCP connections through a simulated link,
// with a bandwidth, a delay and a bounded queue, and counts the bytes.
package relay

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// packetSize is the most that travels as one piece: 1.3 ms at 100 Mbit/s.
	packetSize = 16 << 10
	// maxPackets bounds one connection's packets in flight, shaped or not.
	maxPackets = 1024
	// socketBuffer keeps the kernel from adding megabytes to the queue.
	socketBuffer = 256 << 10
	// minQueue lets the link stay busy across a late timer when it has no delay.
	minQueue = 10 * time.Millisecond
)

// A Shape describes a symmetric link. The zero Shape forwards at full speed.
//
// As a well-sized router does, the link queues one round trip's worth of
// bytes; then it stops reading. It never drops, and has no slow start.
type Shape struct {
	BitsPerSecond int64
	RoundTrip     time.Duration
}

// Counts are the bytes that entered the link: Up from clients, Down to them.
type Counts struct{ Up, Down int64 }

// A Relay is one link, which all its connections share.
type Relay struct {
	*line
	listener *net.TCPListener
	target   string
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// line is what a relay shares with its branches.
type line struct {
	shape    atomic.Pointer[Shape]
	up, down lane
}

// Start listens on a free loopback port and forwards to target, at full speed.
func Start(target string) (*Relay, error) {
	l := new(line)
	l.shape.Store(new(Shape))
	return l.Branch(target)
}

// Branch returns a relay to another target over the same link, with its shape and its counts.
func (l *line) Branch(target string) (*Relay, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{line: l, listener: listener, target: target, cancel: cancel}
	r.running.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(ctx, client) })
		}
	})
	return r, nil
}

// Port is the port that clients connect to.
func (r *Relay) Port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// SetShape applies to all bytes from now on, on open connections too.
func (r *Relay) SetShape(shape Shape) { r.shape.Store(&shape) }

// TakeCounts returns the bytes since the last call.
func (r *Relay) TakeCounts() Counts {
	return Counts{Up: r.up.bytes.Swap(0), Down: r.down.bytes.Swap(0)}
}

// Close ends every connection and waits for that.
func (r *Relay) Close() error {
	r.cancel()
	err := r.listener.Close()
	r.running.Wait()
	return err
}

func (r *Relay) serve(ctx context.Context, client *net.TCPConn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	// The TCP handshake costs a round trip.
	sleepUntil(ctx, time.Now().Add(r.shape.Load().RoundTrip))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.target)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	context.AfterFunc(ctx, func() { _ = server.Close() })

	var halves sync.WaitGroup
	forward := func(l *lane, from, to *net.TCPConn) {
		packets := make(chan packet, maxPackets)
		halves.Go(func() { r.admit(ctx, l, from, packets) })
		halves.Go(func() { deliver(ctx, packets, to) })
	}
	if errors.Join(client.SetReadBuffer(socketBuffer), server.SetReadBuffer(socketBuffer)) == nil {
		forward(&r.up, client, server)
		forward(&r.down, server, client)
	}
	halves.Wait()
}

// A packet with no data is the end of the stream.
type packet struct {
	data    []byte
	arrives time.Time
}

var buffers = sync.Pool{New: func() any { return new([packetSize]byte) }}

// admit reads packets for as long as the lane's queue has room.
func (r *Relay) admit(ctx context.Context, l *lane, from *net.TCPConn, packets chan<- packet) {
	defer close(packets)
	for {
		buffer := buffers.Get().(*[packetSize]byte)
		n, _ := from.Read(buffer[:])
		acknowledge(from)
		shape := r.shape.Load()
		sent := l.transmit(time.Now(), n, shape.BitsPerSecond)
		packets <- packet{buffer[:n], sent.Add(shape.RoundTrip / 2)}
		if n == 0 {
			return
		}
		// Waiting for room for several packets saves wake-ups.
		if queue := max(shape.RoundTrip, minQueue); time.Until(sent) > queue {
			sleepUntil(ctx, sent.Add(-queue*3/4))
		}
	}
}

// deliver writes each packet when it is due. Once the receiver is gone it
// discards the rest, so that what the receiver sent last still gets through.
func deliver(ctx context.Context, packets <-chan packet, to *net.TCPConn) {
	for p := range packets {
		sleepUntil(ctx, p.arrives)
		switch {
		case ctx.Err() != nil:
		case len(p.data) == 0:
			_ = to.CloseWrite()
		default:
			_, _ = to.Write(p.data)
		}
		buffers.Put((*[packetSize]byte)(p.data[:packetSize]))
	}
}

// A lane is one direction of the link.
type lane struct {
	bytes     atomic.Int64
	mu        sync.Mutex
	busyUntil time.Time
}

// transmit queues n bytes and returns when the last of them leaves. Times come
// from this schedule and not from timers, so lateness does not add up.
func (l *lane) transmit(now time.Time, n int, bitsPerSecond int64) time.Time {
	l.bytes.Add(int64(n))
	if bitsPerSecond == 0 {
		return now
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busyUntil.Before(now) {
		l.busyUntil = now
	}
	l.busyUntil = l.busyUntil.Add(time.Duration(n) * 8 * time.Second / time.Duration(bitsPerSecond))
	return l.busyUntil
}

func sleepUntil(ctx context.Context, when time.Time) {
	if wait := time.Until(when); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
