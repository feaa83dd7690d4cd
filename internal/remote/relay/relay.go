// Package relay runs a script on a remote whose channel cannot carry a byte
// stream, and defines what the host and the relay say to each other.
//
// The relay is a mode of the agent. Over a stream of text it trades packets with
// the host (text.go). Where there are only separate calls, it stays detached
// behind a spool (spool.go), and each call is a short process that asks it (call.go).
// Either way, the host's stream starts with the script, and the rest is the script's input.
package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// MaxStderr is how much of the end of a script's standard error is kept.
	MaxStderr = 4 << 10
	maxScript = 1 << 20
	// leaveGrace is how long a script may go on once the host has left.
	leaveGrace = 30 * time.Second
	// stderrGrace bounds the wait for a standard error that another process holds open.
	stderrGrace = 500 * time.Millisecond
)

// Main runs the relay with the arguments that follow "agent relay", and returns the exit code.
func Main(args []string) int {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	var err error
	switch {
	case len(args) == 1 && args[0] == "text":
		serveText(os.Stdin, os.Stdout)
	case len(args) == 2 && args[0] == "serve":
		serveSpool(args[1])
	case len(args) == 3 && args[0] == "start":
		err = start(args[1], args[2])
	case len(args) == 3 && args[0] == "call":
		err = call(args[1], args[2])
	default:
		err = errors.New("it is started by sow itself")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sow's relay:", err)
		return 1
	}
	return 0
}

// Script returns what the host's stream starts with.
func Script(script string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(script))), script...)
}

func readScript(in io.Reader) (string, error) {
	var size [4]byte
	if _, err := io.ReadFull(in, size[:]); err != nil {
		return "", err
	}
	script := make([]byte, min(binary.LittleEndian.Uint32(size[:]), maxScript))
	_, err := io.ReadFull(in, script)
	return string(script), err
}

// Exit is how a script ended.
type Exit struct {
	// Code is the exit status, or 128 plus the number of a fatal signal.
	Code   uint8
	Stderr []byte
}

func failedToRun(err error) Exit { return Exit{Code: 126, Stderr: []byte(err.Error())} }

// job is a script with its streams.
type job struct {
	in  io.Reader
	out io.Writer
	// left ends once the host has gone, and aborted if it wants no more of the script.
	left, aborted context.Context
}

// run returns once the script has ended and its output is written. It keeps
// reading input that the script does not want.
func (j job) run() Exit {
	discardInput := func() { _, _ = io.Copy(io.Discard, j.in) }
	script, err := readScript(j.in)
	if err != nil {
		return failedToRun(err)
	}
	var stderr Tail
	cmd := exec.Command("sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stderr, cmd.WaitDelay = &stderr, stderrGrace
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		go discardInput()
		return failedToRun(err)
	}
	group := -cmd.Process.Pid
	go func() {
		_, _ = io.Copy(stdin, j.in)
		if j.aborted.Err() != nil {
			// This comes first, since a clean end of input would pass a part off as the whole.
			_ = syscall.Kill(group, syscall.SIGTERM)
		}
		_ = stdin.Close()
		discardInput()
	}()
	defer context.AfterFunc(j.aborted, func() { _ = syscall.Kill(group, syscall.SIGTERM) })()
	defer context.AfterFunc(j.left, func() {
		time.Sleep(leaveGrace)
		_ = syscall.Kill(group, syscall.SIGKILL)
		_ = stdout.Close()
	})()
	if _, err := io.Copy(j.out, stdout); err != nil {
		_, _ = io.Copy(io.Discard, stdout)
	}
	_ = cmd.Wait() // The status says all.
	return Exit{Code: uint8(ExitCode(cmd.ProcessState)), Stderr: stderr}
}

// ExitCode returns a process's exit status as a shell would.
func ExitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Tail keeps the last MaxStderr bytes written to it.
type Tail []byte

func (t *Tail) Write(b []byte) (int, error) {
	all := append(*t, b...)
	*t = append(all[:0], all[max(len(all)-MaxStderr, 0):]...)
	return len(b), nil
}
