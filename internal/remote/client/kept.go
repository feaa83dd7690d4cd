package client

import (
	"errors"
	"io"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/manifest"
)

// Kept makes a request about the remote's kept files that reads none.
func (r *Remote) Kept(request protocol.Kept) (protocol.KeptVersions, error) {
	var listed protocol.KeptVersions
	err := r.Peer().Call(protocol.KindKept, &request, &listed)
	return listed, err
}

// NextKept copies the next of the versions that were asked for, and describes it. It is absent if the remote no longer has it.
type NextKept func(to io.Writer) (manifest.Entry, error)

// ReadKept asks for kept versions in one round trip. take must call next once for each, in order.
// It fails if they are more than room bytes.
func (r *Remote) ReadKept(keys []kept.Key, room int64, take func(next NextKept) error) error {
	peer := r.Peer()
	if err := peer.Put(protocol.KindKept, &protocol.Kept{Read: keys}); err != nil {
		return err
	}
	err := take(func(to io.Writer) (manifest.Entry, error) {
		var announced protocol.KeptFile
		if err := peer.Get(protocol.KindKept, &announced); err != nil || !announced.Found {
			return manifest.Entry{}, err
		}
		if room -= announced.Size; room < 0 {
			return manifest.Entry{}, fault.Transient("disk_full", "the remote's kept versions do not fit on this disk",
				"free some space, then run the same command again")
		}
		got, err := peer.GetContent(protocol.KindKept, &boundedWriter{to: to, left: announced.Size})
		return manifest.Entry{Kind: manifest.File, Size: got.Size, Hash: got.Hash}, err
	})
	if err != nil {
		return err
	}
	return peer.Get(protocol.KindKept, new(protocol.KeptVersions))
}

type boundedWriter struct {
	to   io.Writer
	left int64
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if w.left -= int64(len(p)); w.left < 0 {
		return 0, delta.Violation(errors.New("more content than was announced"))
	}
	return w.to.Write(p)
}
