package seed_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

func TestAClosedLinkTouchesNothing(t *testing.T) {
	first, _, firstRemote := seeded(t, seed.LinkOptions{}, e2e.Files{"a": "a"})
	first.Close()
	// This one may get the descriptors that the first had.
	seeded(t, seed.LinkOptions{}, e2e.Files{"b": "b"})
	_, err := seed.Push(t.Context(), first, seed.Options{Yes: true})
	hasCode(t, err, link.CodeLinkClosed)
	_, err = seed.Exec(t.Context(), first, seed.ExecOptions{Args: []string{"true"}})
	hasCode(t, err, link.CodeLinkClosed)
	firstRemote.Is(e2e.Files{"a": "a"})
}

func TestASecondCloseSparesSiblings(t *testing.T) {
	w := e2e.New(t, e2e.Files{"a": "a"})
	links, err := seed.JoinAll(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State}, w.Dir+"/other", w.Remote.Root)
	e2e.Must(t, err)
	defer links[1].Close()
	links[0].Close()
	links[0].Close()
	_, err = seed.Seed(t.Context(), links[1], seed.Options{})
	e2e.Must(t, err)
	w.Remote.Is(e2e.Files{"a": "a"})
}

// running starts a command that echoes its input, and returns once it runs.
func running(ctx context.Context, t *testing.T, l *seed.Link) (input *io.PipeWriter, output *bufio.Reader, ended <-chan error) {
	stdin, input := io.Pipe()
	printed, stdout := io.Pipe()
	done := make(chan error, 1)
	go func() {
		_, err := seed.Exec(ctx, l, seed.ExecOptions{Args: []string{"sh", "-c", "echo up; cat"}, Stdin: stdin, Stdout: stdout})
		done <- errors.Join(err, stdout.Close())
	}()
	t.Cleanup(func() { _ = input.Close() })
	output = bufio.NewReader(printed)
	if line, _ := output.ReadString('\n'); line != "up\n" {
		t.Fatalf("the command printed %q: %v", line, <-done)
	}
	return input, output, done
}

func TestARequestThatFailsEndsOnlyItself(t *testing.T) {
	l, local, remote := seeded(t, seed.LinkOptions{}, e2e.Files{"a": "a"})
	input, output, ended := running(t.Context(), t, l)
	ctx, cancel := context.WithCancel(t.Context())
	_, _, cancelled := running(ctx, t, l)
	cancel()
	hasCode(t, <-cancelled, link.CodeInterrupted)
	_, err := seed.Read(t.Context(), l, "none", io.Discard)
	hasCode(t, err, link.CodeNoMatch)
	local.Write(e2e.Files{"a": "edited"})
	_, err = seed.Push(ctx, l, seed.Options{})
	hasCode(t, err, link.CodeInterrupted)
	_, err = seed.Push(t.Context(), l, seed.Options{})
	e2e.Must(t, err)
	remote.Is(e2e.Files{"a": "edited"})

	_, _ = io.WriteString(input, "still here\n")
	if line, _ := output.ReadString('\n'); line != "still here\n" {
		t.Errorf("the first command printed %q", line)
	}
	l.Close()
	hasCode(t, <-ended, link.CodeLinkClosed)
}

func TestACommandWhoseOutputIsNotReadHoldsUpNothingElse(t *testing.T) {
	l, local, remote := seeded(t, seed.LinkOptions{}, e2e.Files{"a": "a"})
	unread, stdout := io.Pipe()
	defer func() { _ = unread.Close() }()
	go func() {
		_, _ = seed.Exec(t.Context(), l, seed.ExecOptions{Args: []string{"cat", "/dev/urandom"}, Stdout: stdout})
	}()
	_, err := unread.Read(make([]byte, 1))
	e2e.Must(t, err)
	for i := range 20 {
		local.Write(e2e.Files{"a": strconv.Itoa(i)})
		_, err := seed.Push(t.Context(), l, seed.Options{})
		e2e.Must(t, err)
	}
	remote.Is(e2e.Files{"a": "19"})
}

// Each edit is made just before the call that must see it, with no time for its event to arrive by chance.
func TestALinkThatFollowsEventsMissesNoEdit(t *testing.T) {
	l, local, remote := seeded(t, seed.LinkOptions{FollowEvents: true}, e2e.Files{"deep/er/a": "a"})
	for i := range 40 {
		text := strconv.Itoa(i)
		local.Write(e2e.Files{"deep/er/a": text, "mine" + text + "/new/a": text})
		pushed, err := seed.Push(t.Context(), l, seed.Options{})
		e2e.Must(t, err)
		remote.Write(e2e.Files{"deep/er/b": text, "theirs" + text + "/new/b": text})
		pulled, err := pullback.Pull(t.Context(), l, pullback.Options{})
		e2e.Must(t, err)
		if pushed.Added+pushed.Modified != 2 || pulled.Added+pulled.Modified != 2 {
			t.Fatalf("turn %d pushed %+v and pulled %+v", i, pushed.Changes, pulled.Changes)
		}
	}
	remote.Is(local.Files())
}

// counting is a caller's own transport.
type counting struct {
	transport.Transport
	started, closed atomic.Int32
}

func (c *counting) Start(ctx context.Context, script string) (transport.Conn, error) {
	c.started.Add(1)
	context.AfterFunc(ctx, func() { c.closed.Add(1) })
	return c.Transport.Start(ctx, script)
}

func TestAnIdleConnectionIsLetGo(t *testing.T) {
	w := e2e.New(t, e2e.Files{"a": "a"})
	shell, err := transport.New(transport.Target{Kind: transport.Local}, transport.Options{})
	e2e.Must(t, err)
	own := &counting{Transport: shell}
	o := seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Transport: own, IdleTimeout: time.Millisecond}
	o.Settings.RemoteState = w.Dir + "/remote-state"
	l, err := seed.Join(o, w.Remote.Root)
	e2e.Must(t, err)
	defer l.Close()
	for i := range 2 {
		w.Local.Write(e2e.Files{"a": strconv.Itoa(i)})
		_, err = seed.Seed(t.Context(), l, seed.Options{})
		e2e.Must(t, err)
		for deadline := time.Now().Add(time.Minute); own.closed.Load() < own.started.Load(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the connection stays")
			}
		}
	}
	w.Remote.Is(e2e.Files{"a": "1"})
	if own.started.Load() < 2 {
		t.Errorf("%d connections", own.started.Load())
	}

	// Without its transport, the link must not take its label for a host's name.
	o.Transport = nil
	bare, err := seed.Open(o)
	e2e.Must(t, err)
	defer bare.Close()
	_, err = seed.Push(t.Context(), bare, seed.Options{})
	hasCode(t, err, "no_transport")
}
