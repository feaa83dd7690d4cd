package gitsync

import (
	"bytes"
	"context"

	"github.com/sow/sow/internal/base/codec"
)

// HeadStart is a first push that was begun while the remote is still being dialled, on the
// guess that the remote has git and no repository. It chooses history and starts on the
// packs, but sends nothing until [Link.Push] finds that the guess holds. It may be nil.
type HeadStart struct {
	// assumed is what the push was begun from.
	assumed []byte
	channel lateChannel
	cancel  context.CancelFunc
	done    chan struct{}
	push    *Push
	err     error
}

// HeadStart begins the first push of l, whose Remote and Channel it does not read. It
// returns nil if l has pushed before. l.Selected is called from another goroutine until Stop.
func (l Link) HeadStart(ctx context.Context) *HeadStart {
	l.Remote = State{HasGit: true}
	if !l.active() || l.Memory.Mode != ModeUndecided || len(l.Memory.repos) > 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	h := &HeadStart{assumed: l.premises(), cancel: cancel, done: make(chan struct{})}
	h.channel = lateChannel{ctx: ctx, ready: make(chan struct{})}
	l.Memory, l.Channel = new(*l.Memory), &h.channel
	go func() {
		defer close(h.done)
		h.push, h.err = l.Push(ctx, PushOptions{})
	}()
	return h
}

// Stop gives up whatever is unfinished, and waits for it to end.
func (h *HeadStart) Stop() {
	if h != nil {
		h.cancel()
		<-h.done
	}
}

func (l *Link) premises() []byte {
	return codec.Append(codec.Append(codec.Append(nil, &l.Local), &l.Remote), l.Memory)
}

func (h *HeadStart) fits(l *Link) bool { return h != nil && bytes.Equal(h.assumed, l.premises()) }

// finish lets the push go on over l's channel, and makes it l's.
func (h *HeadStart) finish(l *Link) (*Push, error) {
	h.channel.real = l.Channel
	close(h.channel.ready)
	<-h.done
	if h.err != nil {
		return nil, h.err
	}
	*l.Memory, h.push.link = *h.push.link.Memory, l
	for _, leg := range h.push.legs {
		leg.link = l
	}
	return h.push, nil
}

// lateChannel makes its users wait until there is a real one.
type lateChannel struct {
	ctx   context.Context
	ready chan struct{}
	real  Channel
}

func (c *lateChannel) wait() error {
	select {
	case <-c.ready:
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

func (c *lateChannel) Send(body []byte) error {
	if err := c.wait(); err != nil {
		return err
	}
	return c.real.Send(body)
}

func (c *lateChannel) Recv() ([]byte, error) {
	if err := c.wait(); err != nil {
		return nil, err
	}
	return c.real.Recv()
}

func (c *lateChannel) Distant() bool { return c.wait() == nil && c.real.Distant() }
