package sandboxsim

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/transport"
)

// maxWrite is the most input that one write may hold.
const maxWrite = 1_000_000

// prelude gives a script the sandbox's home.
func (p Provider) prelude() string {
	return "export HOME=" + quote.Shell(p.Home()) + `; unset SOW_STATE_DIR XDG_STATE_HOME; cd "$HOME"; `
}

// Spawn returns a Transport whose streams are decoded as UTF-8, piece by piece.
// Of the faults, only KillAfter, Echo and Lines apply.
func (p Provider) Spawn() transport.Transport { return spawner{p} }

type spawner struct{ Provider }

func (s spawner) Start(ctx context.Context, script string) (transport.Conn, error) {
	if len(script) > maxScript {
		return nil, errors.New("400: a command must be under 64 KiB")
	}
	local, err := transport.New(transport.Target{Kind: transport.Local}, transport.Options{})
	if err = errors.Join(err, os.MkdirAll(s.Home(), 0o755)); err != nil {
		return nil, err
	}
	ctx, cancel := s.commandContext(ctx)
	conn, err := local.Start(ctx, s.prelude()+script)
	if err != nil {
		cancel()
		return nil, err
	}
	c := &textConn{Conn: conn, echo: s.Echo}
	c.output, c.log = io.Pipe()
	go func() {
		defer cancel()
		c.forward(s.Lines)
		_ = conn.Wait()
	}()
	return c, nil
}

type textConn struct {
	transport.Conn
	echo    bool
	output  *io.PipeReader
	log     *io.PipeWriter
	writing sync.Mutex
}

func (c *textConn) forward(lines bool) {
	in, buf := bufio.NewReader(c.Conn), make([]byte, 32<<10)
	for {
		var piece []byte
		var err error
		if lines {
			piece, err = in.ReadBytes('\n')
		} else {
			var n int
			n, err = in.Read(buf)
			piece = buf[:n]
		}
		if len(piece) > 0 {
			_, _ = io.WriteString(c.log, asText(piece))
		}
		if err != nil {
			_ = c.log.CloseWithError(err)
			return
		}
	}
}

func (c *textConn) Read(p []byte) (int, error) { return c.output.Read(p) }

func (c *textConn) Write(p []byte) (int, error) {
	if len(p) > maxWrite {
		return 0, errors.New("413: too much input")
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	text := asText(p)
	if c.echo {
		text += "\n"
		// Line by line, so that the command's own output comes in between.
		for line := range strings.Lines(text) {
			_, _ = io.WriteString(c.log, line)
		}
	}
	if _, err := io.WriteString(c.Conn, text); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *textConn) Close() error {
	_ = c.output.Close()
	return c.Conn.Close()
}
