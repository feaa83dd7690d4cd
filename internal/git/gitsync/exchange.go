package gitsync

import (
	"errors"
	"io"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
)

// Channel is an ordered, reliable stream of messages. Send takes ownership of body.
type Channel interface {
	Send(body []byte) error
	Recv() ([]byte, error)
	// Distant reports that the other end is not on this machine or its network, as far as is known.
	Distant() bool
}

// Values and packs both travel as runs of messages, whose first byte is one of
// these. A run is always written and read to its end, so that a failure of git
// leaves the channel in step.
const (
	pieceMore byte = iota
	pieceLast
	pieceFailed

	pieceSize = 1 << 20
	maxValue  = 256 << 20
)

type runWriter struct {
	ch    Channel
	piece []byte
	err   error
}

func (w *runWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.err == nil; {
		n := min(len(rest), pieceSize-len(w.piece))
		w.piece, rest = append(w.piece, rest[:n]...), rest[n:]
		if len(w.piece) == pieceSize {
			w.err = w.ch.Send(w.piece)
			w.piece = make([]byte, 1, pieceSize)
		}
	}
	return len(p), w.err
}

// sendRun sends what fill writes, or its failure. It returns only the channel's errors.
func sendRun(ch Channel, fill func(io.Writer) error) error {
	w := runWriter{ch: ch, piece: []byte{pieceMore}}
	failure := fill(&w)
	if w.err != nil {
		return w.err
	}
	if failure != nil {
		return ch.Send(append([]byte{pieceFailed}, failure.Error()...))
	}
	w.piece[0] = pieceLast
	return ch.Send(w.piece)
}

type runReader struct {
	next func() ([]byte, error)
	rest []byte
	err  error
}

func (r *runReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		switch piece, err := r.next(); {
		case errors.Is(err, io.EOF):
			r.err = io.ErrUnexpectedEOF
		case err != nil:
			r.err = err
		case len(piece) == 0 || piece[0] > pieceFailed || len(piece) == 1 && piece[0] == pieceMore:
			r.err = errProtocol()
		case piece[0] == pieceFailed:
			r.err = errRemote(string(piece[1:]))
		default:
			r.rest = piece[1:]
			if piece[0] == pieceLast {
				r.err = io.EOF
			}
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// receiveRun gives a run to use. The sender's failure, or the channel's, outranks that of use.
func receiveRun(ch Channel, use func(io.Reader) error) error {
	r := &runReader{next: ch.Recv}
	failure := use(r)
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	return failure
}

// sendValue sends v, or failure if there is one.
func sendValue(ch Channel, v codec.Value, failure error) error {
	return sendRun(ch, func(w io.Writer) error {
		if failure != nil {
			return failure
		}
		_, err := w.Write(codec.Append(nil, v))
		return err
	})
}

func readValue(next func() ([]byte, error)) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(&runReader{next: next}, maxValue+1))
	if len(data) > maxValue {
		return nil, errProtocol()
	}
	return data, err
}

func receiveValue(ch Channel, v codec.Value) error {
	data, err := readValue(ch.Recv)
	if err == nil && codec.Decode(data, v) != nil {
		return errProtocol()
	}
	return err
}

func errRemote(text string) error {
	const maxText = 2000
	return fault.New(fault.Failed, "git_remote_failed", "git failed on the other side: "+text[:min(len(text), maxText)],
		"put that right and run the same command again; with `--history none`, sow leaves git alone")
}

func errProtocol() error {
	return fault.New(fault.Failed, "git_protocol", "the other side sent a malformed git message",
		"run the same command again; if it fails the same way, do not trust that remote")
}
