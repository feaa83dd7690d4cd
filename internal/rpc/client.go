package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/sow/sow/internal/rpc/shape"
)

// client is the program at the other end, as the server writes to it and calls it.
type client struct {
	// gone is called once a write has failed, and done is closed once no reply can come.
	gone func()
	done <-chan struct{}

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	lastID  int64
	waiting map[string]chan message
}

func (c *client) send(m outgoing) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if writeMessage(c.out, m) != nil {
		c.gone()
	}
}

func (c *client) reply(id json.RawMessage, result any, err error) {
	if id == nil {
		id = json.RawMessage("null")
	}
	if err != nil {
		c.send(outgoing{ID: id, Error: wireErrorOf(err)})
		return
	}
	c.send(outgoing{ID: id, Result: new(shape.Encode(result))})
}

var errClientGone = &wireError{Message: "the client has gone", Data: map[string]any{"retryable": false}}

// callback is a call of one of the client's objects.
type callback struct {
	method string
	Handle shape.Handle `json:"handle"`
	Data   []byte       `json:"data,omitzero"`
	Script string       `json:"script,omitempty"`
	Path   string       `json:"path,omitempty"`
	Event  any          `json:"event,omitempty"`
}

func (c *client) notify(call callback) { c.send(outgoing{Method: call.method, Params: call}) }

// call waits for the client's answer, and decodes it into result unless that is nil.
func (c *client) call(ctx context.Context, call callback, result any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	answer := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := json.RawMessage(strconv.FormatInt(c.lastID, 10))
	c.waiting[string(id)] = answer
	c.mu.Unlock()

	c.send(outgoing{ID: id, Method: call.method, Params: call})
	select {
	case <-ctx.Done():
		c.stopWaiting(id)
		c.send(outgoing{Method: "cancel", Params: map[string]any{"id": id}})
		return ctx.Err()
	case <-c.done:
		return errClientGone
	case reply := <-answer:
		if reply.err != nil {
			return reply.err
		}
		if result != nil && json.Unmarshal(reply.result, result) != nil {
			return fmt.Errorf("the answer to %s has the wrong form: %.200s", call.method, reply.result)
		}
		return nil
	}
}

// deliver hands a reply to the call that waits for it. A call that was cancelled has left.
func (c *client) deliver(reply message) {
	if answer := c.stopWaiting(reply.id); answer != nil {
		answer <- reply
	}
}

func (c *client) stopWaiting(id json.RawMessage) chan message {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[string(id)]
	delete(c.waiting, string(id))
	return answer
}
