// Package transporttest checks a transport.Transport against its contract.
package transporttest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/transport"
)

// patience turns a hang into a failure. Nothing is measured against it.
const patience = 2 * time.Minute

// Run checks tr in subtests. The remote needs busybox-level tools, a writable
// /tmp and a login that prints nothing.
func Run(t *testing.T, tr transport.Transport) {
	for _, check := range []struct {
		name string
		run  func(remote)
	}{
		{"ScriptArrivesVerbatim", scriptArrivesVerbatim},
		{"BytesCrossUnchanged", bytesCrossUnchanged},
		{"Dialogue", dialogue},
		{"ExitStatusAndStderr", exitStatusAndStderr},
		{"UnreadInput", unreadInput},
		{"Concurrent", concurrent},
		{"CloseDelivers", closeDelivers},
		{"CloseUnblocksRead", closeUnblocksRead},
		{"Cancel", cancellation},
	} {
		t.Run(check.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			check.run(remote{t, tr, ctx})
		})
	}
}

type remote struct {
	*testing.T
	transport transport.Transport
	ctx       context.Context
}

func (r remote) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r remote) output(script string, stdin io.Reader) string {
	r.Helper()
	out, err := transport.Output(r.ctx, r.transport, script, stdin)
	r.must(err)
	return string(out)
}

// converse starts script once a line has gone there and back.
func (r remote) converse(ctx context.Context, script string) transport.Conn {
	r.Helper()
	conn, err := r.transport.Start(ctx, `read -r line; echo "$line"; `+script)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.echo(conn, "ready\n")
	return conn
}

func (r remote) echo(conn transport.Conn, text string) {
	r.Helper()
	_, err := io.WriteString(conn, text)
	r.must(err)
	got := make([]byte, len(text))
	_, err = io.ReadFull(conn, got)
	r.must(err)
	if string(got) != text {
		r.Fatalf("sent %q, got %q back", text, got)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = mathrand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func scriptArrivesVerbatim(r remote) {
	text := "it's \"q\" $HOME `id` $(id) !! !x \\ \\\\ \\' \\n %s 100% {a,b} ~ * #\n\t  é 日本"
	for b := byte(1); b < 0x80; b++ {
		text += string(rune(b))
	}
	script := "f() { printf '%s|%s' \"$1\" $((6 * 7)); }\n[ $# = 0 ] && f " + quote.Shell(text)
	if got := r.output(script, nil); got != text+"|42" {
		r.Errorf("got  %q\nwant %q", got, text+"|42")
	}
}

func bytesCrossUnchanged(r remote) {
	// A terminal, or ssh's escape character, would act on the first bytes.
	data := append([]byte("\n~.\r\n\x03\x04\x10\x11"), noise(4<<20)...)
	if got := r.output("cat", bytes.NewReader(data)); got != string(data) {
		r.Errorf("sent %d bytes, and got %d different ones back", len(data), len(got))
	}
}

func dialogue(r remote) {
	conn := r.converse(r.ctx, "cat; echo end")
	r.echo(conn, "no newline")
	r.echo(conn, "\x00")
	r.must(conn.CloseWrite())
	rest, err := io.ReadAll(conn)
	r.must(err)
	if string(rest) != "end\n" {
		r.Errorf("after CloseWrite: got %q", rest)
	}
	r.must(conn.Wait())
	r.must(conn.Wait())
	r.must(conn.Close())
}

func exitStatusAndStderr(r remote) {
	out, err := transport.Output(r.ctx, r.transport, "echo out; cat >&2; echo last words >&2; exit 7",
		strings.NewReader(strings.Repeat("chatter\n", transport.MaxStderr)))
	exit, ok := errors.AsType[*transport.ExitError](err)
	if !ok {
		r.Fatalf("got %v, want an ExitError", err)
	}
	if string(out) != "out\n" || exit.Code != 7 {
		r.Errorf("got output %.40q and status %d", out, exit.Code)
	}
	if len(exit.Stderr) > transport.MaxStderr || !strings.Contains(exit.Stderr, "last words") {
		r.Errorf("Stderr is not a bounded tail: %d bytes, %.40q", len(exit.Stderr), exit.Stderr)
	}
}

func unreadInput(r remote) {
	// Podman may drop what a command wrote just before it ends with input unread.
	if got := r.output(`read -r line; echo "$line"; sleep 1`, strings.NewReader("first\n"+strings.Repeat("x", 4<<20))); got != "first\n" {
		r.Errorf("got %.40q", got)
	}
}

func concurrent(r remote) {
	var group errgroup.Group
	for i := range 3 {
		group.Go(func() error {
			out, err := transport.Output(r.ctx, r.transport, "cat", strings.NewReader(fmt.Sprint(i)))
			if err == nil && string(out) != fmt.Sprint(i) {
				return fmt.Errorf("command %d got %q", i, out)
			}
			return err
		})
	}
	r.must(group.Wait())
}

func closeDelivers(r remote) {
	file, data := "/tmp/transporttest-"+rand.Text(), noise(200<<10)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	conn := r.converse(ctx, fmt.Sprintf("cat >%[1]s.part && mv %[1]s.part %[1]s", file))
	_, err := conn.Write(data)
	r.must(err)
	r.must(conn.Close())
	cancel()
	got := r.output(fmt.Sprintf(
		`i=0; until [ -e %[1]s ] || [ $((i += 1)) = 200 ]; do sleep 0.1; done; cat %[1]s; rm -f %[1]s %[1]s.part`, file), nil)
	if got != string(data) {
		r.Errorf("wrote %d bytes before Close, and %d arrived", len(data), len(got))
	}
}

func closeUnblocksRead(r remote) {
	conn := r.converse(r.ctx, "cat >/dev/null; sleep 1; echo late")
	failed := make(chan error)
	go func() {
		_, err := conn.Read(make([]byte, 1))
		failed <- err
	}()
	r.must(conn.Close())
	if <-failed == nil {
		r.Error("Read outlived Close")
	}
	if _, err := conn.Write([]byte("x")); err == nil {
		r.Error("Write succeeded after Close")
	}
}

func cancellation(r remote) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	conn := r.converse(ctx, "cat; exit 1")
	cancel()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		r.Error("Read succeeded after the context ended")
	}
	if err := conn.Wait(); !errors.Is(err, context.Canceled) {
		r.Errorf("Wait: got %v, want the context's error", err)
	}
	if _, err := transport.Output(ctx, r.transport, "true", nil); !errors.Is(err, context.Canceled) {
		r.Errorf("starting under an ended context: got %v", err)
	}
}
