package gitsync

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/state/durable"
)

type lfsPointers []gitcmd.LFSPointer

func (p *lfsPointers) Code(c *codec.Codec) {
	codec.Slice(c, (*[]gitcmd.LFSPointer)(p), func(pointer *gitcmd.LFSPointer) {
		required(c, gitcmd.ValidLFSOID)(&pointer.OID)
		codec.Uint(c, &pointer.Size)
	})
}

func (r *repo) lfsObjects() string { return string(r.LFSStore(r.config)) }

func (r *repo) lfsPath(p gitcmd.LFSPointer) string { return r.LFSStore(r.config).File(p) }

func (r *repo) hasLFS(p gitcmd.LFSPointer) bool {
	info, err := os.Stat(r.lfsPath(p))
	return err == nil && info.Mode().IsRegular() && info.Size() == p.Size
}

// pointersIn returns the distinct LFS pointers among blobs.
func (r *repo) pointersIn(blobs []newBlob) (pointers lfsPointers) {
	seen := set{}
	for _, start := range r.starts(filter(blobs, func(b newBlob) bool { return b.size < gitcmd.MaxLFSPointer })) {
		if pointer, ok := gitcmd.ParseLFSPointer(start); ok && !seen[pointer.OID] {
			seen[pointer.OID], pointers = true, append(pointers, pointer)
		}
	}
	return pointers
}

func (r *repo) lacking(pointers lfsPointers) lfsPointers {
	return filter(pointers, func(p gitcmd.LFSPointer) bool { return !r.hasLFS(p) })
}

// fetchLFS brings the objects that fetched commits and staged files point to. It passes over
// one that the remote lacks or has damaged, which then keeps the branch from moving.
func (p pair) fetchLFS(f fetched) {
	if wanted := p.lacking(p.pointersIn(p.newBlobs(f.commits(), f.staged))); len(wanted) > 0 {
		p.do(func() error { return p.link.request(header{verbLFS, p.local.Path}, &wanted) })
		p.do(func() error { return p.receiveLFS(p.link.Channel, wanted) })
	}
}

// giveLFS sends the objects that the remote needs to check out the local HEAD, whose files it is not sent.
func (leg *pushLeg) giveLFS() {
	if !leg.finishing.lfs || leg.receipt.lacksLFS {
		return
	}
	selected := func(ch change) bool { return leg.link.Selected(leg.inWorkspace(ch.path)) }
	offered := leg.pointersIn(leg.newBlobs(nil, filter(leg.changedSince(leg.local.Head, ""), selected)))
	if len(offered) == 0 {
		return
	}
	wanted := ask[lfsPointers](leg.pair, verbGiveLFS, &offered)
	// The remote may want only what it was offered.
	if slices.ContainsFunc(wanted, func(p gitcmd.LFSPointer) bool { return !slices.Contains(offered, p) }) {
		leg.fail(errProtocol())
	}
	leg.do(func() error { return leg.sendLFS(leg.link.Channel, wanted) })
	leg.do(func() error { return receiveValue(leg.link.Channel, new(lfsPointers)) })
}

// takeLFS asks for those of the offered objects that are not here, and answers again once it has stored them.
func (s server) takeLFS(offered lfsPointers) error {
	r := s.open()
	defer handOver(r.Repo)
	wanted := r.lacking(offered)
	if err := sendValue(s.ch, &wanted, s.Err()); err != nil || s.failed() {
		return err
	}
	if err := r.receiveLFS(s.ch, wanted); err != nil {
		return err
	}
	return sendValue(s.ch, new(lfsPointers), s.Err())
}

// receiveLFS reads a run for each object, even after a failure to store one. It returns only the channel's errors.
func (r *repo) receiveLFS(ch Channel, wanted lfsPointers) error {
	for _, pointer := range wanted {
		if err := receiveRun(ch, func(content io.Reader) error {
			r.do(func() error { return r.storeLFS(pointer, content) })
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// storeLFS keeps content if it is the object that p names.
func (r *repo) storeLFS(p gitcmd.LFSPointer, content io.Reader) error {
	if err := os.MkdirAll(r.lfsObjects(), 0o777); err != nil {
		return err
	}
	draft, discard, err := scratch(filepath.Dir(r.lfsObjects()))
	if err != nil {
		return err
	}
	defer discard()
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	got, err := gitcmd.LFSPointerTo(io.TeeReader(io.LimitReader(content, p.Size), file))
	if err := errors.Join(err, rootfs.Sync(file), file.Close()); err != nil {
		return err
	}
	if got != p {
		return nil
	}
	path := r.lfsPath(p)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

// sendLFS sends one run for each object that is asked for. It is empty or cut short for one that cannot be read.
func (r *repo) sendLFS(ch Channel, wanted lfsPointers) error {
	for _, pointer := range wanted {
		if err := sendRun(ch, func(w io.Writer) error {
			if !r.failed() && r.hasLFS(pointer) {
				_ = copyFile(w, r.lfsPath(pointer))
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close())
}
