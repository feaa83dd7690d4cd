package relay

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A relay cannot tell a host that was killed from a provider that delivers no calls for a while.
// So each call says how long the relay is to stay if no other follows.
const (
	// ShortStay is for a host that can make up for the relay's loss.
	ShortStay = 5 * time.Second
	// LongStay outlasts the host's own patience with a provider.
	LongStay = 90 * time.Second
)

// ErrLapsed is the cause of a connection's end when the relay left after a ShortStay.
// Nothing that was written under [Lease.Keep], and is still unanswered, has then reached it.
var ErrLapsed = errors.New("no call had reached it for some seconds")

// Lease is how a link tells its connections whether it could make up for the loss of their relay.
// The zero value says that it could, and a nil one that it never can.
type Lease struct {
	keepers atomic.Int32
	lapsed  atomic.Bool
}

// Keep asks for a LongStay until release is called, for work that cannot be done twice.
func (l *Lease) Keep() (release func()) {
	l.keepers.Add(1)
	return func() { l.keepers.Add(-1) }
}

// Lapse notes that a relay left too early. No later one will.
func (l *Lease) Lapse() {
	if l != nil {
		l.lapsed.Store(true)
	}
}

// Stay returns what the next call is to ask for.
func (l *Lease) Stay() time.Duration {
	if l == nil || l.keepers.Load() > 0 || l.lapsed.Load() {
		return LongStay
	}
	return ShortStay
}

type leaseKey struct{}

// WithLease returns a context whose connections go by l.
func WithLease(ctx context.Context, l *Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, l)
}

// LeaseFrom returns the lease of ctx, or nil.
func LeaseFrom(ctx context.Context) *Lease {
	l, _ := ctx.Value(leaseKey{}).(*Lease)
	return l
}

// Stay is how long the relay is to wait for another call, once it has answered all.
type Stay struct {
	// Since is the ID of the call that asked for it. Calls may arrive in any order, and the latest counts.
	Since uint64
	For   time.Duration
}
