package transport

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/remote/relay"
)

// NewText returns a Transport that carries bytes over spawn, whose streams need
// carry only lines of ASCII text. It installs sow's agent, which encodes and
// flushes each piece of output.
//
// Each write to spawn is whole lines, under 400 kB. spawn may add line ends,
// echo its input, mix in standard error, hold output back until a line is
// complete, or be a terminal.
func NewText(spawn Transport) Transport {
	if _, ok := spawn.(text); ok {
		return spawn
	}
	return text{spawn}
}

type text struct{ spawn Transport }

// textScript follows locate.sh.
const textScript = `[ ! -t 0 ] || stty raw -echo
report
[ "$x" ] || { obey; report; }
exec "$x" agent relay text`

func (t text) Start(ctx context.Context, script string) (Conn, error) {
	if err := checkScript(script); err != nil {
		return nil, err
	}
	installer, token := install.From(ctx), install.NewToken()
	inner, err := t.spawn.Start(ctx, installer.Locate(token)+textScript)
	if err != nil {
		return nil, err
	}
	c := &textConn{
		ctx: ctx, inner: inner, installer: installer, token: token,
		reports:  install.NewReports(inner, token),
		watchdog: installer.Watchdog(func() { _ = inner.Close() }),
		input:    relay.TextWriter{To: inner, Direction: relay.ToRemote},
		ready:    make(chan struct{}), ended: make(chan struct{}),
	}
	c.output, c.decoded = io.Pipe()
	c.watchdog.AwaitLogin(inner)
	go c.run(script)
	return c, nil
}

// textConn is a script that the relay runs at the far end of inner.
type textConn struct {
	ctx       context.Context
	inner     Conn
	installer *install.Installer
	token     string
	reports   *install.Reports
	watchdog  *install.Watchdog

	input   relay.TextWriter
	output  *io.PipeReader
	decoded *io.PipeWriter

	ready  chan struct{} // closed once the relay has been sent the script
	ended  chan struct{} // closed once result is set
	result error
}

func (c *textConn) run(script string) {
	unwatch := context.AfterFunc(c.ctx, func() { _ = c.decoded.CloseWithError(c.ctx.Err()) })
	defer unwatch()
	exit, err := c.relay(script)
	if err == nil {
		c.result = exitError(exit)
	} else {
		c.result = c.explain(err)
	}
	c.watchdog.Stop()
	_ = c.inner.Close()
	_ = c.decoded.CloseWithError(c.ctx.Err())
	close(c.ended)
}

func (c *textConn) relay(script string) (relay.Exit, error) {
	report, err := c.reports.Next()
	if err == nil && !report.Installed {
		err = c.install(report)
	}
	if err != nil {
		return relay.Exit{}, err
	}
	c.watchdog.AwaitAgent(0)
	go func() {
		defer close(c.ready)
		_, _ = c.input.Write(relay.Script(script)) // If the remote is gone, reading finds out why.
	}()
	return relay.CopyText(c.deliver, c.reports.In, relay.ToHost)
}

func (c *textConn) deliver(data []byte) (int, error) {
	c.watchdog.Stop()
	if len(data) == 0 {
		return 0, nil
	}
	return c.decoded.Write(data)
}

// install sends the agent as lines of base64, and waits for the script to have it.
func (c *textConn) install(report install.Report) error {
	c.watchdog.Pause() // The agent may have to be built.
	upload, err := c.installer.Upload(c.ctx, report)
	if err != nil {
		return err
	}
	c.reports.Echo = 2 * len(upload.Data)
	c.watchdog.AwaitAgent(len(upload.Data))
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_ = c.sendAgent(upload) // If the remote is gone, reading finds out why.
	}()
	if _, err = c.reports.Next(); err == nil {
		<-sent
	} else if fault.Is(err, install.CodeUpload) {
		upload.Rejected()
	}
	return err
}

func (c *textConn) sendAgent(upload *install.Upload) error {
	const lineData, linesPerWrite = 3000, 80
	// Some seds read a line ahead, so the line that ends the agent comes twice.
	orders := install.Orders(c.token, upload.Unpack(`sed -n '/^\./q;p' | base64 -d`, "sed", "base64"))
	lines := bytes.NewBuffer(orders)
	for batch := range slices.Chunk(upload.Data, lineData*linesPerWrite) {
		if _, err := lines.WriteTo(c.inner); err != nil {
			return err
		}
		for line := range slices.Chunk(batch, lineData) {
			lines.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
		}
	}
	lines.WriteString(".\n.\n")
	_, err := lines.WriteTo(c.inner)
	return err
}

// explain says why the stream ended before the script did.
func (c *textConn) explain(err error) error {
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	if errors.Is(err, io.EOF) {
		err = c.inner.Wait()
		if exit, ok := errors.AsType[*ExitError](err); ok && exit.Stderr == "" {
			err = &ExitError{Code: exit.Code, Stderr: c.reports.Noise}
		}
	}
	if err == nil || errors.Is(err, relay.ErrGap) {
		err = fault.Transient("connection_lost", "the connection to the remote ended early",
			"run the same command again to resume").Because(err)
	}
	return c.watchdog.Explain(err)
}

func exitError(exit relay.Exit) error {
	if exit.Code == 0 {
		return nil
	}
	return &ExitError{Code: int(exit.Code), Stderr: string(exit.Stderr)}
}

func (c *textConn) Read(p []byte) (int, error) { return c.output.Read(p) }

func (c *textConn) Write(p []byte) (int, error) {
	if err := c.awaitReady(); err != nil {
		return 0, err
	}
	return c.input.Write(p)
}

func (c *textConn) CloseWrite() error {
	if c.awaitReady() == nil {
		_ = c.input.End(relay.Exit{}) // It fails only if the input has ended already.
	}
	return nil
}

func (c *textConn) awaitReady() error {
	select {
	case <-c.ready:
		return nil
	case <-c.ended:
		return cmp.Or(c.ctx.Err(), io.ErrClosedPipe)
	}
}

func (c *textConn) Wait() error {
	<-c.ended
	return c.result
}

// Close leaves the end of the input to inner, whose own end the relay takes for it.
func (c *textConn) Close() error {
	_ = c.output.Close()
	return c.inner.Close()
}

// Untimed reports that the connection keeps its own watch.
func (c *textConn) Untimed() bool { return true }
