package remote_test

import (
	"context"
	"encoding/hex"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

// heldBack is a transport to this machine that can keep the agent's output from the host until there is much of it.
type heldBack struct {
	transport.Transport
	// until is how many bytes the next read waits for.
	until atomic.Int64
}

type heldConn struct {
	transport.Conn
	until  *atomic.Int64
	unread []byte
}

func (h *heldBack) Start(ctx context.Context, script string) (transport.Conn, error) {
	conn, err := h.Transport.Start(ctx, script)
	return &heldConn{Conn: conn, until: &h.until}, err
}

func (c *heldConn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 || int64(len(c.unread)) < c.until.Load() {
		n, err := c.Conn.Read(p)
		if err != nil {
			return 0, err
		}
		c.unread = append(c.unread, p[:n]...)
	}
	c.until.Store(0)
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func TestPatchesThatComeAheadOfAPullRespectItsPlan(t *testing.T) {
	t.Parallel()
	// Enough is edited for the agent not to wait for the request.
	text := "first\n" + strings.Repeat("a line of text\n", 10_000)
	a, b := text+hex.EncodeToString([]byte(noise(20_000))), text+hex.EncodeToString([]byte(noise(20_001)))
	for name, c := range map[string]struct {
		local, want files
		pending     bool
	}{
		"taken":       {nil, files{"a": a, "b": b}, false},
		"merged":      {files{"a": "ours\n" + text}, files{"a": "ours\n" + a, "b": b}, false},
		"in conflict": {files{"a": "\x00"}, files{"a": "\x00", "b": b}, true},
		"all agreed":  {files{"a": a, "b": b}, files{"a": a, "b": b}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := e2e.New(t, files{"a": text, "b": text})
			w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", e2e.ShellRSH, "--remote-state", w.Dir+"/remote-state")
			shell, err := transport.New(transport.Target{Kind: transport.Local}, transport.Options{})
			e2e.Must(t, err)
			way := &heldBack{Transport: shell}
			l, err := seed.Open(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Transport: way})
			e2e.Must(t, err)
			defer l.Close()
			_, err = pullback.Pull(t.Context(), l, pullback.Options{})
			e2e.Must(t, err)
			w.Remote.Write(files{"a": a, "b": b})
			w.Local.Write(c.local)

			// The host hears nothing of the scan until the patches have come too, so it cannot have asked for them.
			way.until.Store(30_000)
			result, err := pullback.Pull(t.Context(), l, pullback.Options{})
			e2e.Must(t, err)
			equal(t, result.Pending(), c.pending)
			w.Local.Is(c.want)
		})
	}
}

func TestAnOpenLinkGoesOnAfterPatchesThatNothingAskedFor(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("a line of text\n", 20_000)
	w := e2e.Seeded(t, files{"a": text})
	l, err := seed.Open(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State})
	e2e.Must(t, err)
	defer l.Close()
	for round := range 20 {
		text += "more\n"
		if w.Remote.Write(files{"a": text}); round%2 == 0 {
			w.Local.Write(files{"a": text})
		}
		result, err := pullback.Pull(t.Context(), l, pullback.Options{})
		e2e.Must(t, err)
		equal(t, result.Modified, round%2)
		_, err = seed.Exec(t.Context(), l, seed.ExecOptions{Args: []string{"true"}})
		e2e.Must(t, err)
		w.Local.Is(files{"a": text})
	}
}
