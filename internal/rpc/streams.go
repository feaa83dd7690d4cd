package rpc

import (
	"context"
	"io"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
)

// pieceSize is the most content that one write carries.
const pieceSize = 512 << 10

// handles gives access to the client's streams until ctx ends.
// A stream has one call under way at a time, and so moves at the pace of the slower end.
type handles struct {
	ctx  context.Context
	call func(ctx context.Context, call callback, result any) error
}

func (h handles) Input(handle shape.Handle) io.Reader {
	return &input{handles: h, next: callback{method: "read", Handle: handle}}
}

func (h handles) Output(handle shape.Handle) io.Writer { return output{h, handle} }

// requestHandles are the streams and listeners that come with a request.
type requestHandles struct {
	handles
	client *client
}

func (h requestHandles) Listener(handle shape.Handle) func(any) {
	return func(event any) {
		h.client.notify(callback{method: "event", Handle: handle, Event: shape.Encode(event)})
	}
}

func (c *client) callStream(ctx context.Context, call callback, result any) error {
	err := c.call(ctx, call, result)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fault.New(link.Failed, "callback_failed", "your program's stream failed", "mend that, then call again").Because(err)
}

type input struct {
	handles
	next   callback
	unread []byte
	ended  bool
}

func (in *input) Read(p []byte) (int, error) {
	for len(in.unread) == 0 {
		if in.ended {
			return 0, io.EOF
		}
		var piece []byte
		if err := in.call(in.ctx, in.next, &piece); err != nil {
			return 0, err
		}
		in.unread, in.ended = piece, piece == nil
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

type output struct {
	handles
	handle shape.Handle
}

func (out output) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, pieceSize) {
		if err := out.call(out.ctx, callback{method: "write", Handle: out.handle, Data: piece}, nil); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}
