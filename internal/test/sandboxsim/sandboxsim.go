// Package sandboxsim stands in for a sandbox provider whose commands return
// only text. It runs them on this machine, with a provider's limits and faults.
package sandboxsim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/sow/sow/internal/remote/relay"
	"github.com/sow/sow/transport"
)

const (
	maxScript       = 64<<10 - 1
	defaultMaxReply = 1_000_000
)

// Provider is one sandbox. Those with the same Dir are the same sandbox, in any process.
type Provider struct {
	// Dir holds the sandbox's home, and the count of its calls.
	Dir string

	// Delay is added to each call, half of it before the call takes effect.
	Delay time.Duration
	// Every FailEvery-th call fails, by turns before and after it takes effect.
	FailEvery int
	// Every RepeatEvery-th call takes effect twice, and returns the second result.
	RepeatEvery int
	// Rate is how many calls are accepted in one second.
	Rate int
	// KillAfter is when a command is killed, with its process group.
	KillAfter time.Duration
	// MaxReply is where a reply is cut off. 0 means 1 MB.
	MaxReply int
	// Log keeps all that Run, Put and Get are given and return, for ReadLog.
	Log bool

	// Echo makes Spawn repeat its input in its output, and end each write with a newline.
	Echo bool
	// Lines makes Spawn hold output back until its line is complete.
	Lines bool
}

// Home returns the home directory of the sandbox's commands.
func (p Provider) Home() string { return filepath.Join(p.Dir, "home") }

// Sandbox returns all three calls, for transport.NewCalls.
func (p Provider) Sandbox() transport.Sandbox {
	return transport.Sandbox{Run: p.Run, Put: p.Put, Get: p.Get}
}

// Run runs a script, and returns both of its outputs, decoded as UTF-8.
func (p Provider) Run(ctx context.Context, script string) (exit int, output string, err error) {
	if len(script) > maxScript || !utf8.ValidString(script) {
		return 0, "", errors.New("400: a command must be text under 64 KiB")
	}
	err = p.call(ctx, func() error {
		ctx, cancel := p.commandContext(ctx)
		defer cancel()
		var printed bytes.Buffer
		cmd := exec.CommandContext(ctx, "sh", "-c", p.prelude()+script)
		cmd.Stdout, cmd.Stderr = &printed, &printed
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		exit = relay.ExitCode(cmd.ProcessState)
		output = asText(printed.Next(cmp.Or(p.MaxReply, defaultMaxReply)))
		return p.record([]byte(script + "\n" + output))
	})
	if err != nil {
		return 0, "", err
	}
	return exit, output, nil
}

// Put writes a file.
func (p Provider) Put(ctx context.Context, path string, data []byte) error {
	return p.call(ctx, func() error { return errors.Join(p.record(data), os.WriteFile(path, data, 0o644)) })
}

// Get reads a file.
func (p Provider) Get(ctx context.Context, path string) (data []byte, err error) {
	err = p.call(ctx, func() (err error) {
		data, err = os.ReadFile(path)
		return errors.Join(err, p.record(data))
	})
	return data, err
}

func asText(data []byte) string { return strings.ToValidUTF8(string(data), "\uFFFD") }

func (p Provider) commandContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.KillAfter == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, p.KillAfter, errors.New("504: the command ran too long, and was killed"))
}

// call does effect, with the delays and faults that are this call's turn.
func (p Provider) call(ctx context.Context, effect func() error) error {
	pause(ctx, p.Delay/2)
	defer pause(ctx, p.Delay/2)
	if err := ctx.Err(); err != nil {
		return err
	}
	n, err := p.admit()
	if err != nil {
		return err
	}
	due := func(every int) bool { return every > 0 && n%every == 0 }
	if due(2 * p.FailEvery) {
		return errors.New("503: the request was not delivered")
	}
	if due(p.RepeatEvery) {
		_ = effect()
	}
	if err := effect(); err != nil || !due(p.FailEvery) {
		return err
	}
	return errors.New("502: the reply was lost")
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// admit counts a call and returns its number, unless it is over the rate.
func (p Provider) admit() (int, error) {
	if err := os.MkdirAll(p.Home(), 0o755); err != nil {
		return 0, err
	}
	file := filepath.Join(p.Dir, "calls")
	lock := flock.New(file + ".lock")
	if err := lock.Lock(); err != nil {
		return 0, err
	}
	defer func() { _ = lock.Unlock() }()
	var calls, inSecond int
	var second int64
	saved, _ := os.ReadFile(file)
	_, _ = fmt.Sscan(string(saved), &calls, &second, &inSecond) // There is none before the first call.
	if now := time.Now().Unix(); now != second {
		second, inSecond = now, 0
	}
	if p.Rate > 0 && inSecond >= p.Rate {
		return 0, errors.New("429: too many requests")
	}
	return calls + 1, os.WriteFile(file, fmt.Appendln(nil, calls+1, second, inSecond+1), 0o644)
}
