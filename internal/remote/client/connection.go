package client

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/sow/sow/internal/remote/agent"
	"github.com/sow/sow/internal/remote/bootstrap"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/relay"
)

// connection is one run of the agent.
type connection struct {
	// ready is closed once Conn, or else err, is set.
	ready chan struct{}
	*protocol.Conn
	err   error
	route Route
	// agent is nil if it runs in this process.
	agent *bootstrap.Agent
	// stop cuts the connection off. inProcess is done once an agent in this process has ended.
	stop      context.CancelFunc
	inProcess sync.WaitGroup
}

func dial(route func() (Route, error), lease *relay.Lease) *connection {
	ctx, stop := context.WithCancel(relay.WithLease(context.Background(), lease))
	c := &connection{ready: make(chan struct{}), stop: stop}
	c.route, c.err = route()
	go func() {
		defer close(c.ready)
		if c.err == nil {
			c.err = c.start(ctx)
		}
	}()
	return c
}

func (c *connection) start(ctx context.Context) (err error) {
	if c.route.Transport == nil {
		return c.startInProcess(ctx)
	}
	if c.agent, err = bootstrap.Start(ctx, c.route.Transport, c.route.Agent); err != nil {
		return err
	}
	c.Conn = protocol.Host(c.agent, c.agent.Explain)
	return nil
}

// startInProcess serves a local target, which thus needs no binary.
func (c *connection) startInProcess(ctx context.Context) error {
	stateDir, err := filepath.Abs(c.route.Agent.RemoteState)
	if err != nil {
		return err
	}
	hostIn, agentOut := io.Pipe()
	agentIn, hostOut := io.Pipe()
	c.inProcess.Go(func() { _ = agent.Serve(ctx, duplex{agentIn, agentOut}, stateDir) })
	c.Conn = protocol.Host(duplex{hostIn, hostOut}, nil)
	return nil
}

type duplex struct {
	*io.PipeReader
	*io.PipeWriter
}

func (d duplex) Close() error {
	return errors.Join(d.PipeReader.CloseWithError(os.ErrClosed), d.PipeWriter.Close())
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// made reports whether the dial has succeeded. c may be nil.
func (c *connection) made() bool { return c != nil && closed(c.ready) && c.err == nil }

func (c *connection) broken() bool { return closed(c.ready) && (c.err != nil || closed(c.Done())) }

func (c *connection) addTraffic(total *Traffic) {
	if !c.made() {
		return
	}
	stats := c.Stats()
	total.Sent += stats.Sent
	total.Received += stats.Received
	if c.agent != nil {
		total.Sent += c.agent.Uploaded()
	}
}

func (c *connection) close() {
	defer c.stop()
	if !closed(c.ready) {
		c.stop()
	}
	<-c.ready
	if c.made() {
		c.Close()
	}
	c.inProcess.Wait()
}
