package client

import (
	"context"
	"errors"
	"io"
	"reflect"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

// listener is the part of a [Remote] that hears news: what the agent tells unasked, as soon as its side changes.
type listener struct {
	// Poll has the agent use no events.
	Poll bool
	// Health says how events serve the agent.
	Health tree.Health

	heard chan struct{}
	// watched is the scan that the agent was last asked to make on each change.
	watched protocol.Scan
	// request is the number of the last Watch among the channel's messages. It stands until another message is sent.
	request uint64
	// news is the answer to that request, until a scan uses it.
	news *protocol.News
	// incoming has the remote's changes as last told.
	incoming []manifest.Change
	// consulted means that the current operation may have acted on a welcome.
	consulted bool
	// pending means that the remote has told something that no scan has used.
	pending bool
	told    int
}

// Heard has a signal when [Remote.Hear] may have something to take. Any goroutine may wait on it.
func (r *Remote) Heard() <-chan struct{} { return r.heard }

// HasNews reports whether the remote has told something that no pull has acted on.
func (r *Remote) HasNews() bool { return r.pending }

// Watched returns the scan that the agent makes on each change.
func (r *Remote) Watched() protocol.Scan { return r.watched }

// Told counts the news so far.
func (r *Remote) Told() int { return r.told }

func (r *Remote) listening() bool { return r.request != 0 && r.request == r.Peer().Messages() }

// Listen has the agent tell of the remote's next change, unless it has been asked to, or has told already.
// It does nothing unless the channel is open, and has been greeted.
func (r *Remote) Listen() error {
	if r.Peer() == nil || r.Peer().Messages() == 0 || r.listening() {
		return nil
	}
	return r.requestNews(protocol.Watch{})
}

func (r *Remote) requestNews(m protocol.Watch) error {
	r.watched.Baseline = r.Baseline.Tree.Hash
	r.request, r.news = r.Peer().Messages()+1, nil
	m.Scan, m.Serial, m.Poll = r.watched, r.request, r.Poll
	return r.Peer().Put(protocol.KindWatch, &m)
}

// Hear takes the news that has arrived. If the channel has ended, it says why.
func (r *Remote) Hear() error {
	peer := r.Peer()
	if peer == nil {
		return nil
	}
	err := peer.Err()
	if body := peer.TakeNews(); body != nil && err == nil {
		err = r.take(body)
	}
	if errors.Is(err, io.EOF) {
		err = delta.Violation(errors.New("an end that was not asked for"))
	}
	if err != nil {
		r.Reset(err)
	}
	return err
}

func (r *Remote) take(body []byte) error {
	news := new(protocol.News)
	if err := protocol.Decode(body, news); err != nil {
		return err
	}
	if news.Turn != 0 {
		if news.Turn == r.started.Turn {
			r.report = news
		}
		return nil
	}
	r.pending = true
	r.told++
	if news.Serial == r.request {
		r.news = news
	}
	if !news.Scanned.Stale {
		r.Health = news.Health
	}
	return nil
}

// scanByNews answers a scan with the news that came unasked, if nothing has been said since, and otherwise asks for some.
func (r *Remote) scanByNews(ctx context.Context, request protocol.Scan) (*protocol.Scanned, error) {
	first := !r.consulted
	if !r.newsAnswers(request) {
		r.watched = request
		if err := r.awaitNews(ctx); err != nil {
			return nil, err
		}
	}
	news := r.news
	// A welcome that comes after the guards have run waits for the next operation.
	r.pending = !first
	if first {
		r.Welcome, r.baseline = &news.Welcome, news.Welcome.Baseline
	}
	r.news, r.request, r.consulted = nil, 0, true
	return &news.Scanned, nil
}

func (r *Remote) newsAnswers(request protocol.Scan) bool {
	return r.news != nil && r.listening() && reflect.DeepEqual(r.watched, request) && r.news.Welcome.Generation == r.Baseline.Generation
}

func (r *Remote) awaitNews(ctx context.Context) error {
	if err := r.behindGreeting(ctx, func() error { return r.requestNews(protocol.Watch{Now: true}) }); err != nil {
		return err
	}
	for r.news == nil {
		r.Peer().AwaitNews()
		if err := r.Hear(); err != nil {
			return err
		}
	}
	return nil
}
