package gitsync

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"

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

// lfsObjects returns the directory in which git-lfs keeps the repository's objects.
func (r *repo) lfsObjects() string {
	dir := cmp.Or(r.config["lfs.storage"], "lfs")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.CommonDir, dir)
	}
	return filepath.Join(dir, "objects")
}

func (r *repo) lfsPath(p gitcmd.LFSPointer) string {
	return filepath.Join(r.lfsObjects(), p.OID[:2], p.OID[2:4], p.OID)
}

func (r *repo) hasLFS(p gitcmd.LFSPointer) bool {
	info, err := os.Stat(r.lfsPath(p))
	return err == nil && info.Mode().IsRegular() && info.Size() == p.Size
}

// fetchLFS brings the objects that fetched commits and staged files point to. It passes over
// one that the remote lacks or has damaged, which then keeps the branch from moving.
func (p pair) fetchLFS(f fetched) {
	small := filter(p.newBlobs(f.commits(), f.staged), func(b newBlob) bool { return b.size < gitcmd.MaxLFSPointer })
	var wanted lfsPointers
	seen := set{}
	for _, start := range p.starts(small) {
		if pointer, ok := gitcmd.ParseLFSPointer(start); ok && !seen[pointer.OID] && !p.hasLFS(pointer) {
			seen[pointer.OID], wanted = true, append(wanted, pointer)
		}
	}
	if len(wanted) == 0 || p.failed() {
		return
	}
	err := p.link.request(header{verbLFS, p.local.Path}, &wanted)
	for i := 0; i < len(wanted) && err == nil; i++ {
		// Each run is read, even after a failure to store one.
		err = receiveRun(p.link.Channel, func(content io.Reader) error {
			p.do(func() error { return p.storeLFS(wanted[i], content) })
			return nil
		})
	}
	p.fail(err)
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
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(content, p.Size))
	if err := errors.Join(err, rootfs.Sync(file), file.Close()); err != nil {
		return err
	}
	if size != p.Size || hex.EncodeToString(hash.Sum(nil)) != p.OID {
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
func (s server) sendLFS(wanted lfsPointers) error {
	r := s.open()
	for _, pointer := range wanted {
		if err := sendRun(s.ch, func(w io.Writer) error {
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
