package gitsync

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// packer writes one pack.
type packer func(context.Context, io.Writer) error

// objectCounts has the figures of git count-objects.
type objectCounts map[string]int

func (c objectCounts) sizeKiB() int { return c["size"] + c["size-pack"] }

func (r *repo) objectCounts() objectCounts {
	counts := objectCounts{}
	for _, line := range r.lines("", "count-objects", "-v") {
		key, value, _ := strings.Cut(line, ": ")
		counts[key], _ = strconv.Atoi(value)
	}
	return counts
}

// packers returns the packs that hold what revisions select, in the order to store them.
func (r *repo) packers(via route, revisions string, s survey, sel selection) []packer {
	if len(s.haves) > 0 && !r.partial {
		return []packer{func(ctx context.Context, w io.Writer) error { return r.pack(ctx, w, revisions, "--revs", "--thin") }}
	}
	counts := r.objectCounts()
	via.scratchDir = scratchWithRoom(via.scratchDir, counts)
	one := func(input string, options ...string) packer {
		return func(ctx context.Context, w io.Writer) error { return r.packIndexed(ctx, w, via, input, options...) }
	}
	if len(sel.sent) > 1 || r.partial {
		return []packer{one(revisions, "--revs")}
	}
	// Within one commit, a search for deltas delays the first byte by more than it saves.
	const noSearch, manyLoose = "--window=0", 2000
	if counts["count"] < manyLoose || counts["count"] < counts["in-pack"] {
		return []packer{one(revisions, "--revs", noSearch)}
	}
	// Git compresses loose objects again, on one core, more slowly than a link carries them.
	via.distant = nil
	var shards []packer
	for _, shard := range r.divide(r.listObjects(revisions)) {
		shards = append(shards, one(each("", shard, "\n"), noSearch, "--compression=1"))
	}
	slices.Reverse(shards) // the commit goes last: to have it is to have all
	return shards
}

// divide splits loose objects into runs of about equal size.
func (r *repo) divide(objects []string) [][]string {
	const maxRuns, minRun, perObject = 24, 1 << 20, 1 << 10 // opening an object costs about as much as a kilobyte of it
	sizes, total := make([]int64, len(objects)), int64(0)
	for i, id := range objects {
		sizes[i] = perObject
		if info, err := os.Lstat(filepath.Join(r.CommonDir, "objects", id[:2], id[2:])); err == nil {
			sizes[i] += info.Size()
		}
		total += sizes[i]
	}
	var runs [][]string
	start, size := 0, int64(0)
	for i := range objects {
		if size += sizes[i]; size >= max(minRun, total/maxRuns) || i == len(objects)-1 {
			runs, start, size = append(runs, objects[start:i+1]), i+1, 0
		}
	}
	return runs
}

// store sends a delivery with its packs, making the next few while one crosses.
// Unless it rehearses, it does not wait: a remote that fails to store them ends the conversation.
func (p *Push) store(path string, d delivery, packs []packer) outcome {
	var makers sync.WaitGroup
	defer makers.Wait()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	const maxAhead = 4
	var spools []*spool
	makeFrom := func(first int) {
		for len(spools) < min(len(packs), first+min(runtime.GOMAXPROCS(0), maxAhead)) {
			s, pack := newSpool(ctx), packs[len(spools)]
			spools = append(spools, s)
			makers.Go(func() { s.close(pack(ctx, s)) })
		}
	}
	if p.failed() {
		return outcome{}
	}
	makeFrom(0) // the channel may not be there yet
	d.packs = len(packs)
	err := p.link.request(header{verbStore, path}, &d)
	// The remote awaits a run for each pack, even after a failure to make one.
	for i := 0; i < len(packs) && err == nil; i++ {
		makeFrom(i)
		err = sendRun(p.link.Channel, func(w io.Writer) error {
			p.do(func() error { return spools[i].drain(w) })
			if p.failed() {
				cancel()
				return io.ErrUnexpectedEOF // what git said here is not for the remote
			}
			return nil
		})
	}
	var o outcome
	if d.rehearse && err == nil {
		err = receiveValue(p.link.Channel, &o)
	}
	p.fail(err)
	return o
}

// spool holds a bounded amount of a pack that is waiting its turn.
type spool struct {
	ctx    context.Context
	pieces chan []byte
	err    error
}

func newSpool(ctx context.Context) *spool {
	const maxPieces = 128 // of at most 256 KB
	return &spool{ctx: ctx, pieces: make(chan []byte, maxPieces)}
}

func (s *spool) Write(p []byte) (int, error) {
	select {
	case s.pieces <- bytes.Clone(p):
		return len(p), nil
	case <-s.ctx.Done():
		return 0, s.ctx.Err()
	}
}

func (s *spool) close(err error) {
	s.err = err
	close(s.pieces)
}

func (s *spool) drain(w io.Writer) error {
	for piece := range s.pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return s.err
}
