package sprite

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/transport"
)

// CodeCLI is the code of a failure of the sprite program itself.
const CodeCLI = "sprite_cli_failed"

func checkCLIPath(path string) error {
	if path == "" || filepath.IsAbs(path) {
		return nil
	}
	return fault.New(fault.Usage, "bad_provider_cli", fmt.Sprintf("the provider CLI %q is not an absolute path", path),
		"give --provider-cli the absolute path of the sprite program")
}

func findCLI(path string) (string, error) {
	found, err := exec.LookPath(cmp.Or(path, "sprite"))
	if err != nil {
		return "", fault.New(fault.Failed, CodeNoCredentials, "there is no Sprites token, and no sprite program to use in its place",
			"set SPRITES_TOKEN, or install the sprite CLI and run `sprite login`").Because(err)
	}
	return found, nil
}

// startCLI runs the CLI in /, since a .sprite file in a project would choose its organization.
func (c *Client) startCLI(ctx context.Context, args []string) (transport.Conn, error) {
	local, err := transport.New(transport.Target{Kind: transport.Local, Path: "/"}, transport.Options{})
	if err != nil {
		return nil, err
	}
	script := "cd / && exec " + quote.Shell(c.cli)
	for _, arg := range args {
		script += " " + quote.Shell(arg)
	}
	return local.Start(ctx, script)
}

func (c *Client) cliFailed(why string) error {
	return fault.New(fault.Failed, CodeCLI, "the sprite CLI failed: "+c.excerpt(why), "run `sprite login`, or set SPRITES_TOKEN")
}

func (c *Client) execByCLI(ctx context.Context, name string, argv []string) (transport.Conn, error) {
	// The CLI reports a missing or waking Sprite only in prose; this call types the one and waits out the other.
	if _, err := c.Sessions(ctx, name); err != nil {
		return nil, err
	}
	conn, err := c.startCLI(ctx, append([]string{"exec", "-s", name, "--no-port-forward", "--"}, argv...))
	if err != nil {
		return nil, err
	}
	c.cliCommands.Add(1)
	return cliConn{conn, c, sync.OnceFunc(func() { c.cliCommands.Add(-1) })}, nil
}

// cliConn tells a script's failure, whose stderr follows the launcher's tag, from the CLI's own.
type cliConn struct {
	transport.Conn
	client *Client
	ended  func()
}

func (c cliConn) Close() error {
	c.ended()
	return c.Conn.Close()
}

func (c cliConn) Wait() error {
	err := c.Conn.Wait()
	c.ended()
	exit, ok := errors.AsType[*transport.ExitError](err)
	if !ok || exit.Stderr == "" {
		return err
	}
	if _, stderr, tagged := strings.Cut(exit.Stderr, c.client.stderrMark()); tagged {
		return &transport.ExitError{Code: exit.Code, Stderr: stderr}
	}
	return c.client.cliFailed(exit.Stderr)
}

// cliRoundTripper makes requests with `sprite api`, which runs curl with the login's token.
type cliRoundTripper struct{ client *Client }

func (t cliRoundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(req.URL.String(), t.client.base+apiRoot)
	args := []string{"api", path, "--",
		"--silent", "--show-error", "--include", "--no-buffer", "--suppress-connect-headers", "-X", req.Method}
	for key := range req.Header {
		args = append(args, "-H", key+": "+req.Header.Get(key))
	}
	if req.ContentLength > 0 {
		args = append(args, "--data-binary", "@-")
	}
	ctx, stop := context.WithCancel(req.Context())
	conn, err := t.client.startCLI(ctx, args)
	if err != nil {
		stop()
		return nil, err
	}
	if req.ContentLength > 0 {
		_, _ = io.Copy(conn, req.Body) // A CLI that will not take it gives no response.
	}
	_ = conn.CloseWrite()
	output := bufio.NewReader(io.LimitReader(conn, maxReply))
	body := cliBody{output, conn, stop}
	resp := &http.Response{Request: req, Body: body}
	// The CLI may chatter first, and curl prints interim responses too.
	for lines := textproto.NewReader(output); resp.StatusCode < http.StatusOK; {
		line, err := lines.ReadLine()
		if err != nil {
			defer func() { _ = body.Close() }()
			return nil, t.client.cliFailed(cmp.Or(conn.Wait(), errors.New("it printed no HTTP response")).Error())
		}
		if _, err := fmt.Sscanf(line, "HTTP/%s %d", &resp.Proto, &resp.StatusCode); err == nil {
			header, _ := lines.ReadMIMEHeader()
			resp.Header = http.Header(header)
		}
	}
	return resp, nil
}

type cliBody struct {
	io.Reader
	conn transport.Conn
	stop context.CancelFunc
}

// Close ends the CLI, which would follow an endless stream for ever.
func (b cliBody) Close() error {
	b.stop()
	_ = b.conn.Wait()
	return b.conn.Close()
}
