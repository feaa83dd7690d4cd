package bootstrap

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/transport"
)

// exitPatience is how long a command whose stream broke gets to say why.
const exitPatience = 5 * time.Second

// Explain turns the error of a stream that ended early into the fault that
// says why; that ends the Agent. Other errors pass through.
func (a *Agent) Explain(err error) error {
	if !streamEnded(err) {
		return err
	}
	timer := time.AfterFunc(exitPatience, a.cancel)
	defer timer.Stop()
	_ = a.channel.Load().conn.CloseWrite()
	<-a.started.Done()
	if a.startErr != nil {
		return a.startErr
	}
	return a.watchdog.Explain(a.whyEnded(true))
}

func streamEnded(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// whyEnded waits for the remote command, which did or did not get as far as the agent.
func (a *Agent) whyEnded(launched bool) error {
	timer := time.AfterFunc(exitPatience, a.cancel)
	defer timer.Stop()
	err := a.channel.Load().conn.Wait()
	if a.caller.Err() != nil {
		return fault.From(a.caller.Err())
	}
	exit, ok := errors.AsType[*transport.ExitError](err)
	if !ok {
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
		exit = &transport.ExitError{}
	}
	said := exit.Stderr
	if !launched {
		said = a.channel.Load().reports.Noise + "\n" + said
	}
	cannotExec := exit.Code == 126 || exit.Code == 127
	var e *fault.Error
	switch {
	case cannotExec && launched:
		e = fault.New(fault.Failed, "agent_cannot_run", "the remote cannot run sow's agent",
			"use a release of sow or one built with CGO_ENABLED=0, or name a directory that allows programs with --remote-state")
	case cannotExec:
		e = fault.New(fault.Failed, "no_shell", "the remote cannot run sh", "give it sh and gzip; busybox is enough")
	case exit.Code == 128+int(syscall.SIGKILL):
		e = fault.Transient("agent_killed", "sow's agent was killed on the remote",
			"check that the remote is up and has free memory, then run the same command again to resume")
	case launched || exit.Code == 255:
		e = fault.Transient("connection_lost", "the connection to the remote ended early", "run the same command again to resume")
	default:
		e = fault.New(fault.Failed, "remote_refused", "the remote did not run sow's command",
			"check that this login may run commands, and that it is given standard input")
	}
	return install.WithRemoteText(e, said)
}
