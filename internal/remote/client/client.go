// Package client is the host's end of a link's connection: it dials the agent
// when there is something to ask, and knows how the remote stands.
package client

import (
	"context"
	"sync"
	"time"

	"github.com/sow/sow/internal/remote/bootstrap"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/relay"
	"github.com/sow/sow/transport"
)

// Route is the way to an agent.
type Route struct {
	// Transport is nil for a directory on this machine, whose agent runs in this process.
	Transport transport.Transport
	Agent     bootstrap.Options
}

// Traffic counts the bytes on a link's connections, the agent's upload included.
type Traffic struct{ Sent, Received int64 }

// Client keeps at most one connection, which all calls on a link share. It is safe for concurrent use.
type Client struct {
	// IdleTimeout, unless zero, ends a connection that has not been held for that long.
	IdleTimeout time.Duration
	// Lease must be kept by all work that could not go on over a new connection.
	Lease relay.Lease

	mu      sync.Mutex
	current *connection
	// ended counts the traffic of earlier connections.
	ended   Traffic
	holders int
	idle    *time.Timer
	closing sync.WaitGroup
}

// Hold keeps the connection from being let go, until release is called.
func (c *Client) Hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holders++
	if c.idle != nil {
		c.idle.Stop()
	}
	return sync.OnceFunc(c.release)
}

func (c *Client) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holders--
	switch {
	case c.holders > 0 || c.current == nil:
	case !closed(c.current.ready):
		// Nobody waits for it, and the next call is not to inherit a dial that hangs.
		c.drop()
	case c.IdleTimeout > 0:
		c.idle = time.AfterFunc(c.IdleTimeout, func() { c.LetGo() })
	}
}

// LetGo ends the connection unless it is held, and reports whether there is none now. The next call dials again.
func (c *Client) LetGo() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holders == 0 {
		c.drop()
	}
	return c.current == nil
}

// drop closes the connection in the background. The caller holds mu.
func (c *Client) drop() {
	if c.current != nil {
		c.current.addTraffic(&c.ended)
		c.closing.Go(c.current.close)
		c.current = nil
	}
}

// Close ends the connection, and returns once all earlier ones have ended too.
func (c *Client) Close() {
	c.mu.Lock()
	if c.idle != nil {
		c.idle.Stop()
	}
	c.drop()
	c.mu.Unlock()
	c.closing.Wait()
}

// Dial starts to connect, unless there is a connection. route is asked only if there is none.
func (c *Client) Dial(route func() (Route, error)) { c.dial(route) }

func (c *Client) dial(route func() (Route, error)) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.current.broken() {
		c.drop()
		c.current = dial(route, &c.Lease)
	}
	return c.current
}

// Open returns a new channel to the agent, dialling if need be.
func (c *Client) Open(ctx context.Context, route func() (Route, error), window int) (*protocol.Peer, error) {
	conn := c.dial(route)
	select {
	case <-conn.ready:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if conn.err != nil {
		return nil, conn.err
	}
	return conn.Open(window), nil
}

// Transport returns the way that the connection took, or nil.
func (c *Client) Transport() transport.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.made() {
		return c.current.route.Transport
	}
	return nil
}

// Platform returns the remote's, or "" if that is not known.
func (c *Client) Platform() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.made() && c.current.agent != nil {
		return c.current.agent.Platform()
	}
	return ""
}

// Traffic returns the totals so far.
func (c *Client) Traffic() Traffic {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.ended
	c.current.addTraffic(&total)
	return total
}
