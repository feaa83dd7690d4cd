package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
)

// exec runs a command, and carries its streams until it ends. It ends the command if the host cancels it, or goes away.
func (s *server) exec(ctx context.Context, m *protocol.Exec) error {
	end, err := s.hold(ctx, m.Turn)
	defer end()
	if err != nil {
		return err
	}
	dir, err := s.locate(m.Dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fault.New(fault.Usage, "no_directory", quote.Name(dir)+" is not a directory", "give --dir one that exists there")
	}
	namesState := func(pair string) bool { return strings.HasPrefix(pair, "SOW_STATE_DIR=") }
	inherited := slices.DeleteFunc(gitcmd.WithoutRepository(os.Environ()), namesState)
	streams, err := openStdio(m.Terminal)
	if err != nil {
		return err
	}
	defer streams.closeOurs()
	p, err := startProcess(m.Args, slices.Concat(inherited, []string{"PWD=" + dir}, m.Env), dir, streams)
	if err != nil {
		return s.peer.Put(protocol.KindExec, new(s.notStarted(m.Args[0], err)))
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		// The channel is closed once this function has returned, if the host has not gone before.
		<-s.peer.Done()
		stop()
	}()
	return s.peer.Put(protocol.KindExec, new(s.attend(ctx, p, m.Timeout)))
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
func (s *server) attend(ctx context.Context, p *process, timeout time.Duration) protocol.Exited {
	// linger is how long children may still write, once the command itself has ended.
	const linger = 250 * time.Millisecond
	var streams sync.WaitGroup
	streams.Go(func() { s.feed(p) })
	for kind, output := range p.stdio.outputs {
		streams.Go(func() { s.forward(kind, output) })
	}
	exited := p.wait(ctx, timeout)
	_ = p.stdio.input.SetWriteDeadline(time.Now())
	for _, output := range p.stdio.outputs {
		_ = output.SetReadDeadline(time.Now().Add(linger))
	}
	streams.Wait()
	return exited
}

// feed passes input on. Once the process takes no more, the channel's window fills, and the host stops reading too.
func (s *server) feed(p *process) {
	for s.peer.Await(p.ended) {
		if err := s.feedOnce(p.stdio); err != nil {
			return
		}
	}
}

func (s *server) feedOnce(streams stdio) error {
	kind, body, err := s.peer.Recv()
	if err != nil {
		return err
	}
	if kind == protocol.KindResize {
		var size protocol.WindowSize
		if err = protocol.Decode(body, &size); err == nil {
			streams.resize(size)
		}
		return err
	}
	var data protocol.Data
	if err := protocol.Decode(body, &data); err != nil {
		return err
	}
	if len(data) == 0 {
		streams.endInput()
		return nil
	}
	_, err = streams.input.Write(data)
	return err
}

// forward sends what comes out of pipe until its end or its deadline.
func (s *server) forward(kind wire.Kind, pipe *os.File) {
	const largestPipe = 1 << 20
	buffer := protocol.Data(bufpool.Get(largestPipe))
	defer bufpool.Put(buffer)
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
