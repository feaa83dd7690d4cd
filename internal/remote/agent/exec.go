package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
)

// exec runs a command, and carries its streams until the host says stop.
func (s *server) exec(ctx context.Context, m *protocol.Exec) error {
	dir, err := s.locate(m.Dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fault.New(fault.Usage, "no_directory", quote.Name(dir)+" is not a directory", "give --dir one that exists there")
	}
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "SOW_STATE_DIR=") })
	ctx, stop := context.WithCancel(ctx)
	input := make(chan protocol.Data, protocol.InputWindow)
	var running sync.WaitGroup
	running.Go(func() {
		p, err := startProcess(m.Args, slices.Concat(inherited, []string{"PWD=" + dir}, m.Env), dir)
		var exited protocol.Exited
		if err == nil {
			exited = s.attend(ctx, p, input, m.Timeout)
		} else {
			exited = s.notStarted(m.Args[0], err)
		}
		// A broken connection is for the receiving loop to report.
		_ = s.peer.Put(protocol.KindExec, &exited)
	})
	defer running.Wait()
	defer stop()
	return s.receiveInput(input)
}

func (s *server) receiveInput(input chan<- protocol.Data) error {
	for {
		kind, body, err := s.peer.Recv()
		if err != nil || kind == protocol.KindStop {
			return err
		}
		if kind != protocol.KindStdin || len(input) == cap(input) {
			return delta.Violation(fmt.Errorf("message %d while a command runs", kind))
		}
		var data protocol.Data
		if err := protocol.Decode(body, &data); err != nil {
			return err
		}
		input <- data
	}
}

// notStarted reports a command that cannot be run, as a shell does.
func (s *server) notStarted(name string, err error) protocol.Exited {
	status, why := uint8(126), err.Error()
	if errors.Is(err, fs.ErrNotExist) {
		status, why = 127, "command not found"
	}
	message := protocol.Data("sow: " + quote.Name(name) + ": " + why + "\n")
	_ = s.peer.Put(protocol.KindStderr, &message)
	return protocol.Exited{Status: status}
}

// attend carries the streams of a process until it has ended.
func (s *server) attend(ctx context.Context, p *process, input <-chan protocol.Data, timeout time.Duration) protocol.Exited {
	// linger is how long children may still write, once the command itself has ended.
	const linger = 250 * time.Millisecond
	var streams sync.WaitGroup
	streams.Go(func() { s.feed(p, input) })
	streams.Go(func() { s.forward(protocol.KindStdout, p.stdout) })
	streams.Go(func() { s.forward(protocol.KindStderr, p.stderr) })
	exited := p.wait(ctx, timeout)
	_ = p.stdin.Close()
	for _, pipe := range []*os.File{p.stdout, p.stderr} {
		_ = pipe.SetReadDeadline(time.Now().Add(linger))
	}
	streams.Wait()
	return exited
}

// feed passes input on. Once the process takes no more, nothing is confirmed, so the host stops reading too.
func (s *server) feed(p *process, input <-chan protocol.Data) {
	defer func() { _ = p.stdin.Close() }()
	for {
		select {
		case <-p.ended:
			return
		case data := <-input:
			if _, err := p.stdin.Write(data); len(data) == 0 || err != nil || s.peer.Put(protocol.KindTaken, protocol.Empty) != nil {
				return
			}
		}
	}
}

// forward sends what comes out of pipe until its end or its deadline, and closes it.
func (s *server) forward(kind wire.Kind, pipe *os.File) {
	const largestPipe = 1 << 20
	defer func() { _ = pipe.Close() }()
	buffer := make(protocol.Data, largestPipe)
	for {
		n, err := pipe.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// A slow link may have left the command's own last words in the pipe.
			if raw, err := pipe.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
			}
		}
		if n > 0 && s.peer.Put(kind, new(buffer[:n])) != nil || err != nil {
			return
		}
	}
}
