package client

import (
	"context"
	"reflect"

	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

// turnState is the part of a [Remote] that lets a push, a command and a pull share a round trip.
type turnState struct {
	// lastScan is the latest scan of the whole tree, which the next one is likely to repeat, or nil.
	lastScan *protocol.Scan
	// started is the last Proceed that took effect, and startedAt the number of messages sent by then.
	started   protocol.Proceed
	startedAt uint64
	// report is what the agent has told of that command's work, or nil.
	report *protocol.News
}

// Assume has the agent check that the remote stands as the operation takes it to, and reports whether
// it takes anything for granted. It waits for no answer: if the check fails, the next request does.
func (r *Remote) Assume() (bool, error) {
	if r.Welcome == nil {
		return false, nil
	}
	return true, r.Peer().Put(protocol.KindAssume, &protocol.Assume{Fingerprint: r.Welcome.Fingerprint()})
}

// Proceed returns the request that starts a turn's command. With report, a pull is to follow.
func (r *Remote) Proceed(turn uint64, report bool) protocol.Proceed {
	m := protocol.Proceed{Turn: turn}
	if report && r.lastScan != nil {
		m.Report, m.Scan = true, *r.lastScan
	}
	return m
}

// StartCommand sends a Proceed by itself.
func (r *Remote) StartCommand(ctx context.Context, m protocol.Proceed) error {
	if err := r.behindGreeting(ctx, func() error { return r.Peer().Put(protocol.KindProceed, &m) }); err != nil {
		return err
	}
	return r.Peer().Get(protocol.KindProceed, protocol.Empty)
}

// Started takes note of a Proceed that has just taken effect.
func (r *Remote) Started(m protocol.Proceed) {
	r.started, r.startedAt, r.report = m, r.Peer().Messages(), nil
}

// scanByReport answers a scan with the report on the command that the operation follows. It returns nil if that will not do.
func (r *Remote) scanByReport(request protocol.Scan) (*protocol.Scanned, error) {
	baseline := request.Baseline
	request.Baseline, request.Ahead = manifest.Hash{}, false
	if len(request.Named) == 0 {
		r.lastScan = &request
	}
	stands := r.started.Report && r.started.Turn == r.AfterTurn && r.startedAt == r.Peer().Messages()
	if !stands || r.consulted || !reflect.DeepEqual(request, r.started.Scan) {
		return nil, nil
	}
	for r.report == nil {
		r.Peer().AwaitNews()
		if err := r.Hear(); err != nil {
			return nil, err
		}
	}
	report := r.report
	r.Welcome, r.baseline, r.consulted = &report.Welcome, report.Welcome.Baseline, true
	r.started, r.report = protocol.Proceed{}, nil
	report.Scanned.Stale = report.Scanned.Stale || r.baseline != baseline
	return &report.Scanned, nil
}
