package wire

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// link is one direction of a simulated stream, with an unbounded buffer.
type link struct {
	rate  float64 // bytes a second; 0 is instant
	delay time.Duration
	// damage may change each write, given the bytes still on their way.
	damage func(p []byte, inFlight int) []byte

	mu       sync.Mutex
	changed  sync.Cond
	packets  []packet
	inFlight int
	free     time.Time
	closed   bool
}

type packet struct {
	data    []byte
	arrival time.Time
}

func (l *link) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return 0, io.ErrClosedPipe
	}
	data := bytes.Clone(p)
	if l.damage != nil {
		data = l.damage(data, l.inFlight)
	}
	for len(data) > 0 {
		n := min(len(data), 16<<10)
		l.free = later(l.free, time.Now())
		if l.rate > 0 {
			l.free = l.free.Add(time.Duration(float64(n) / l.rate * float64(time.Second)))
		}
		l.packets = append(l.packets, packet{data[:n], l.free.Add(l.delay)})
		l.inFlight += n
		data = data[n:]
	}
	l.changed.Broadcast()
	return len(p), nil
}

func (l *link) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.packets) == 0 {
		if l.closed {
			return 0, io.EOF
		}
		l.changed.Wait()
	}
	wait := time.Until(l.packets[0].arrival)
	l.mu.Unlock()
	time.Sleep(wait)
	l.mu.Lock()
	n := copy(p, l.packets[0].data)
	l.inFlight -= n
	if l.packets[0].data = l.packets[0].data[n:]; len(l.packets[0].data) == 0 {
		l.packets = l.packets[1:]
	}
	return n, nil
}

func (l *link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.changed.Broadcast()
	return nil
}

func (l *link) setDamage(damage func([]byte, int) []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.damage = damage
}

func dropAll([]byte, int) []byte { return nil }

type duplex struct {
	io.ReadCloser
	io.WriteCloser
}

func (d duplex) Close() error {
	_ = d.ReadCloser.Close()
	return d.WriteCloser.Close()
}

func ends(up, down *link) (client, server duplex) {
	up.changed.L, down.changed.L = &up.mu, &down.mu
	return duplex{down, up}, duplex{up, down}
}

func connect(up, down *link) (client, server *Conn) {
	c, s := ends(up, down)
	return Client(c, Options{}), Server(s, Options{})
}

func wan() *link { return &link{rate: 12.5e6, delay: 20 * time.Millisecond} }
