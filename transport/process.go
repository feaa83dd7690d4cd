package transport

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sow/sow/internal/remote/relay"
)

const (
	// closeGrace lets a slow link deliver what the pipes and ssh still buffer.
	closeGrace = 30 * time.Second
	// exitGrace bounds the wait for a client to obey SIGTERM, and for its
	// stderr, which a shared ssh connection may hold open long after it.
	exitGrace = 500 * time.Millisecond
)

// process is a Conn to a child of this process.
type process struct {
	ctx           context.Context
	client        client
	stdin, stdout *os.File
	stderr        relay.Tail
	kill          context.CancelFunc
	unwatch       func() bool

	reading  sync.Mutex
	answered atomic.Bool // some output arrived, so the remote was reached
	closed   atomic.Bool

	exited chan struct{}
	result error
}

func startProcess(ctx context.Context, c client, args []string) (Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeFiles(childIn)
	stdout, childOut, err := os.Pipe()
	if err != nil {
		closeFiles(stdin)
		return nil, err
	}
	defer closeFiles(childOut)
	enlargePipe(childIn)
	enlargePipe(childOut)

	life, kill := context.WithCancel(context.Background())
	p := &process{ctx: ctx, client: c, stdin: stdin, stdout: stdout, kill: kill, exited: make(chan struct{})}
	cmd := exec.CommandContext(life, c.program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, &p.stderr
	cmd.WaitDelay = exitGrace
	if c.target.Kind == Local {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	} else {
		// A client may prompt, so it stays on the terminal, and SIGTERM lets it turn echo back on.
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	}
	if err := cmd.Start(); err != nil {
		kill()
		closeFiles(stdin, stdout)
		return nil, c.cannotStart(err)
	}
	go func() {
		p.result = p.outcome(cmd.Wait())
		close(p.exited)
	}()
	p.unwatch = context.AfterFunc(ctx, func() {
		kill()
		<-p.exited
		closeFiles(stdin, stdout)
	})
	return p, nil
}

func (p *process) outcome(err error) error {
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	return &ExitError{Code: relay.ExitCode(exit.ProcessState), Stderr: string(p.stderr)}
}

func (p *process) Read(b []byte) (int, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.closed.Load() {
		return 0, io.ErrClosedPipe
	}
	n, err := p.stdout.Read(b)
	if n > 0 {
		p.answered.Store(true)
	}
	return n, p.cause(err)
}

func (p *process) Write(b []byte) (int, error) {
	n, err := p.stdin.Write(b)
	return n, p.cause(err)
}

// cause replaces a pipe's error with the reason why this side broke the pipe, if it did.
func (p *process) cause(err error) error {
	switch {
	case err == nil:
		return nil
	case p.ctx.Err() != nil:
		return p.ctx.Err()
	case p.closed.Load():
		return io.ErrClosedPipe
	}
	return err
}

// Untimed reports whether the client is ssh, which may prompt, and never holds output back.
func (p *process) Untimed() bool { return filepath.Base(p.client.program) == "ssh" }

func (p *process) CloseWrite() error {
	closeFiles(p.stdin)
	return nil
}

func (p *process) Wait() error {
	<-p.exited
	if p.result != nil && p.ctx.Err() != nil {
		return p.ctx.Err()
	}
	if exit, ok := errors.AsType[*ExitError](p.result); ok && !p.answered.Load() {
		return p.client.diagnose(exit)
	}
	return p.result
}

func (p *process) Close() error {
	if p.closed.Swap(true) || !p.unwatch() {
		return nil
	}
	closeFiles(p.stdin)
	_ = p.stdout.SetReadDeadline(time.Now())
	go p.linger()
	return nil
}

// linger discards output until the child ends, since a closed or full pipe
// would stop it short of the input that it has yet to read.
func (p *process) linger() {
	timer := time.AfterFunc(closeGrace, p.kill)
	defer timer.Stop()
	p.reading.Lock() // Waits out a Read that the deadline is interrupting.
	_ = p.stdout.SetReadDeadline(time.Now().Add(closeGrace))
	p.reading.Unlock()
	_, _ = io.CopyN(io.Discard, p.stdout, MaxOutput)
	closeFiles(p.stdout)
	<-p.exited
	p.kill()
}

// closeFiles closes pipes, which can fail only by being closed already.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
