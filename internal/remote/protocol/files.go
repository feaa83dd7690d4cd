package protocol

import (
	"errors"
	"io"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/manifest"
)

// Read asks for one file of the workspace.
type Read struct {
	Path string
	// HashOnly leaves out the content.
	HashOnly bool
}

// Write creates or replaces one file.
type Write struct {
	// Path is relative to the root, or absolute. Only a secret's may lie outside the root, or start with ~/.
	Path string
	// Secret gives the file mode 0600, and has git ignore it.
	Secret bool
	// Conditional writes only over the content Old, or if that is zero, where nothing is.
	Conditional bool
	Old         manifest.Hash
	// Keeping is zero for a secret.
	Keeping Keeping
}

// File describes content.
type File struct {
	Size int64
	Hash manifest.Hash
}

// Secrets asks what stands where secrets go.
type Secrets struct{ Paths []string }

// Place is what stands where a secret goes.
type Place struct {
	// Hash is zero if nothing does.
	Hash manifest.Hash
	// Exposed means that the file's mode is not 0600, or that git does not ignore it.
	Exposed bool
	// Obstacle says why no secret can go there.
	Obstacle string
}

// Places has an item for each path of a [Secrets].
type Places []Place

// dataPiece is how much content one message carries.
const dataPiece = 256 << 10

// Describe copies content to to, and returns its size and hash.
func Describe(to io.Writer, content io.Reader) (File, error) {
	size, hash, err := rootfs.CopySum(to, content, dataPiece)
	return File{Size: size, Hash: hash}, err
}

// PutContent sends content as KindData, and describes what it sent.
func (p *Peer) PutContent(content io.Reader) (File, error) {
	sent, err := Describe(dataWriter{p}, content)
	if err != nil {
		return sent, err
	}
	return sent, p.Put(KindData, new(Data))
}

type dataWriter struct{ peer *Peer }

func (w dataWriter) Write(piece []byte) (int, error) {
	return len(piece), w.peer.Put(KindData, (*Data)(&piece))
}

// GetContent copies what [Peer.PutContent] sent to to, and verifies it against
// the File that follows as a message of the given kind.
func (p *Peer) GetContent(kind wire.Kind, to io.Writer) (File, error) {
	got, err := Describe(to, &dataReader{peer: p})
	var sent File
	if err == nil {
		err = p.Get(kind, &sent)
	}
	if err == nil && got != sent {
		err = delta.Violation(errors.New("content that does not match its hash"))
	}
	return got, err
}

type dataReader struct {
	peer *Peer
	rest Data
}

func (r *dataReader) Read(into []byte) (int, error) {
	if len(r.rest) == 0 {
		if err := r.peer.Get(KindData, &r.rest); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(into, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// WriteFile makes a [Write], and returns once the remote has verified the content and has it on disk.
func (p *Peer) WriteFile(request Write, content io.Reader) (sent File, displaced Displaced, err error) {
	if err := p.Put(KindWrite, &request); err != nil {
		return sent, nil, err
	}
	if sent, err = p.PutContent(content); err == nil {
		err = p.Call(KindWrite, &sent, &displaced)
	}
	if len(displaced) > 1 {
		return sent, nil, delta.Violation(errors.New("a write that displaced several paths"))
	}
	return sent, displaced, err
}
