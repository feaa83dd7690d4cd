// Package transport runs a command somewhere and presents it as a byte stream.
//
// It reaches this machine, ssh hosts, Docker and Podman containers and
// Kubernetes pods through the user's own client programs. NewCalls and NewText
// reach a sandbox that offers only separate calls, or only streams of text.
// Package transport/sprite adds Fly.io Sprites, and transport/transporttest
// checks any implementation against the contract.
package transport

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

// Transport starts commands in one place. It is safe for concurrent use.
type Transport interface {
	// Start runs script with the remote's POSIX sh, whatever the login shell
	// is. It need not wait for the remote: a failure to connect may show only
	// as the end of the output, which Wait then explains. The script may be
	// visible in process lists, so secrets belong in the stream. When ctx
	// ends, so does the Conn.
	Start(ctx context.Context, script string) (Conn, error)
}

// Conn is a running script: Write feeds its standard input and Read drains its
// standard output, which a login shell's own output may precede. One goroutine
// may read while another writes, and any may call Close.
type Conn interface {
	io.Reader
	io.Writer
	// CloseWrite ends the script's standard input. Reading goes on.
	CloseWrite() error
	// Wait blocks until the script has ended, which may need its output to be
	// read. It returns nil for exit status 0, an *ExitError for any other, an
	// *Error if the remote could not be reached, or the context's error. It
	// may be called more than once.
	Wait() error
	// Close releases the Conn at once, without waiting for the remote, and
	// unblocks Read and Write. Bytes already written are still delivered,
	// followed by the end of input, even if the context ends afterwards. A
	// script that then keeps running is cut off after a grace period.
	Close() error
}

// Error is a failure with a stable code and a next step.
type Error = link.Error

// ExitError reports a script that ran and failed.
type ExitError struct {
	// Code is the exit status, or 128 plus the number of a fatal signal.
	Code int
	// Stderr is the end of the script's standard error, at most MaxStderr
	// bytes. It is remote text: escape it for terminals.
	Stderr string
}

func (e *ExitError) Error() string {
	message := fmt.Sprintf("the remote command exited with status %d", e.Code)
	if text := strings.TrimSpace(e.Stderr); text != "" {
		message += ": " + text
	}
	return message
}

// Bounds on what a remote can make this process hold.
const (
	MaxStderr = 4 << 10  // bytes kept in an ExitError
	MaxOutput = 16 << 20 // bytes that Output accepts
)

func checkScript(script string) error {
	if strings.ContainsRune(script, 0) {
		return fault.New(fault.Usage, "bad_command", "the command holds a NUL byte", "send binary data on standard input")
	}
	return nil
}

// Output runs script to its end and returns its standard output, also when it
// fails. stdin may be nil; the script need not read all of it. More than
// MaxOutput bytes of output is an error.
func Output(ctx context.Context, t Transport, script string, stdin io.Reader) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := t.Start(ctx, script)
	if err != nil {
		return nil, err
	}
	fed := make(chan error, 1)
	go func() {
		err := feed(conn, stdin)
		if err != nil {
			cancel() // A clean end of input would pass a part off as the whole.
		}
		fed <- err
	}()
	out, err := drain(conn)
	_ = conn.Close()
	if feedErr := <-fed; feedErr != nil {
		return out, feedErr
	}
	return out, err
}

// feed copies stdin to conn. It reports only errors of stdin: a script may
// stop reading, and Wait says whether that was a failure.
func feed(conn Conn, stdin io.Reader) error {
	buf := make([]byte, 32<<10)
	for stdin != nil {
		n, err := stdin.Read(buf)
		if n > 0 && !delivered(conn, buf[:n]) || err == io.EOF {
			break
		}
		if err != nil {
			return fmt.Errorf("read the remote command's input: %w", err)
		}
	}
	_ = conn.CloseWrite()
	return nil
}

func delivered(w io.Writer, data []byte) bool {
	_, err := w.Write(data)
	return err == nil
}

func drain(conn Conn) ([]byte, error) {
	out, readErr := io.ReadAll(io.LimitReader(conn, MaxOutput+1))
	if len(out) > MaxOutput {
		return nil, fault.New(fault.Failed, "output_too_large",
			fmt.Sprintf("the remote command printed more than %d MiB", MaxOutput>>20),
			"have it write to a file, and fetch that")
	}
	if readErr != nil {
		return out, readErr
	}
	return out, conn.Wait()
}
