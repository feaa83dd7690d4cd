package wire

import (
	"net"
	"testing"
)

func TestALostConnectionHasNoBacklogToWaitFor(t *testing.T) {
	near, far := net.Pipe()
	c := Client(near, Options{})
	defer c.Abort(nil)
	if err := c.Send(1, make([]byte, 1000)); err != nil || c.Stats().Backlog < 1000 {
		t.Fatal(err, c.Stats())
	}
	_ = far.Close()
	if <-c.Done(); c.Stats().Backlog != 0 {
		t.Error(c.Stats())
	}
}
