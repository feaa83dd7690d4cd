package sprite_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
)

// echoMessage is the remote end: it returns one message.
func echoMessage() error {
	server := wire.Server(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}, wire.Options{})
	kind, body, err := server.Recv()
	if err == nil {
		err = server.Send(kind, body)
	}
	if err != nil {
		return err
	}
	return server.Close()
}

func TestWireDeliversWholeWithEveryFaultOn(t *testing.T) {
	sim := simtest.Start(t, spritesim.Survivable, box)
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(sim.Home(box), "echo"), program, 0o755))
	t.Parallel()

	conn, err := sim.Client.Transport(box).Start(t.Context(), "ECHO_MESSAGE=1 exec ./echo")
	must(t, err)
	client := wire.Client(conn, wire.Options{})
	defer func() { _ = client.Close() }()
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	must(t, client.Send(1, bytes.Clone(data)))
	if _, got, err := client.Recv(); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}
