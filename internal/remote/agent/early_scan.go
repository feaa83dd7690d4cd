package agent

import (
	"bytes"
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

var lastScanFormat = durable.Format{Name: "scan", Version: 1}

// earlyScan is a scan that starts before its request has arrived, on the guess that it is like the last.
// The nil value is none.
type earlyScan struct {
	running sync.WaitGroup
	began   time.Time
	// It answers only this request, on this workspace and baseline.
	request   []byte
	workspace *tree.Workspace
	base      *manifest.Node
	// tree is nil if the scan failed.
	tree *manifest.Node
}

func (s *server) lastScanPath() string { return filepath.Join(s.linkDir(), "scan") }

// terms encodes what a scan request selects.
func terms(m protocol.Scan) []byte {
	m.Baseline, m.Ahead, m.FollowEvents = manifest.Hash{}, false, false
	return codec.Append(nil, &m)
}

// rememberScan keeps a request as the guess for next time. Named paths are seldom named twice.
func (s *server) rememberScan(m *protocol.Scan) {
	if last, _ := lastScanFormat.Read(s.lastScanPath()); len(m.Named) == 0 && !bytes.Equal(last, terms(*m)) {
		_ = lastScanFormat.WriteCache(s.lastScanPath(), terms(*m))
	}
}

// scanEarly starts the scan, if [server.warm] has loaded the link.
func (s *server) scanEarly(ctx context.Context) {
	if s.workspace == nil || s.baseline == nil {
		return
	}
	var m protocol.Scan
	request, err := lastScanFormat.Read(s.lastScanPath())
	if err != nil || codec.Decode(request, &m) != nil {
		return
	}
	if options, err := s.scanOptions(&m); err == nil {
		e := &earlyScan{began: time.Now(), request: request, workspace: s.workspace, base: s.baseline.Tree}
		e.running.Go(func() { e.tree, _ = e.workspace.Scan(ctx, options) })
		s.early = e
	}
}

// before waits for the scan, ahead of a request that has just arrived, and returns it if it may
// still serve: the host has done nothing but greet, and has not been kept waiting for its lock.
func (e *earlyScan) before(kind wire.Kind) *earlyScan {
	const fresh = time.Second
	if e == nil {
		return nil
	}
	late := time.Since(e.began) > fresh
	e.running.Wait()
	if kind == protocol.KindScan || kind == protocol.KindHello && !late {
		return e
	}
	return nil
}

// takeEarly returns the early scan's tree if that is what m asks for, and only once.
func (s *server) takeEarly(m *protocol.Scan) *manifest.Node {
	e := s.early
	s.early = nil
	if e == nil || e.workspace != s.workspace || e.base != s.baseline.Tree || !bytes.Equal(e.request, terms(*m)) {
		return nil
	}
	return e.tree
}
