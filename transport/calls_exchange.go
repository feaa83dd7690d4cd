package transport

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/remote/relay"
)

const (
	firstPause, longestPause = 25 * time.Millisecond, 2 * time.Second
	// shortestWait is the least that a call's wait is cut to, when the provider kills long commands.
	shortestWait = 200 * time.Millisecond
	// minReplyLimit is the least that replies are cut to, when the provider cuts or refuses long ones.
	minReplyLimit = 4 << 10
	// slowestCall is in bytes a second. It gives a large call more time before it counts as hung.
	slowestCall = 32 << 10
	// fileTries is how often a put or a get may fail before calls carry its data instead.
	fileTries = 3
)

// exchange makes a call until it has been answered in full. Large input goes by put, or if that fails, in pieces.
func (c *callConn) exchange(r relay.Request) error {
	if len(r.Input) > maxInline && c.put(relay.InputFile(c.spool, r.ID), r.Input) == nil {
		byFile := r
		byFile.Input, byFile.FileSize, byFile.FileSum = nil, uint32(len(r.Input)), crc32.ChecksumIEEE(r.Input)
		if taken, err := c.converse(byFile, nil); taken || err != nil {
			return err
		}
	}
	for len(r.Input) > maxInline {
		c.update(func() { c.canPut = false })
		piece := relay.Request{Input: r.Input[:maxInline], Offset: r.Offset, Stay: r.Stay}
		if _, err := c.ask(piece); err != nil {
			return err
		}
		r.Offset, r.Input = r.Offset+maxInline, r.Input[maxInline:]
	}
	_, err := c.converse(r, nil)
	return err
}

// converse collects the whole of a call's share of the output. first is its reply, if it has had one.
// It reports false if the call's file was bad.
func (c *callConn) converse(r relay.Request, first *relay.Reply) (taken bool, err error) {
	var output []byte
	for {
		var reply relay.Reply
		if first != nil {
			reply, first = *first, nil
		} else if reply, err = c.ask(r); err != nil {
			return false, err
		}
		switch {
		case reply.BadFile && r.FileSize > 0:
			return false, nil
		case reply.Gone:
			return true, c.relayGone(r.ID, reply.Lapsed)
		case len(r.Key) > 0 && !c.openCapsule(reply.Capsule):
			return false, install.Garbled()
		case reply.InFile && c.sandbox.Get != nil:
			if data, ok := c.get(relay.OutputFile(c.spool, r.ID), reply.FileSum); ok {
				output = data
			}
		case len(reply.Output) == 0 && len(output) < int(reply.Size):
			return false, install.Garbled()
		default:
			output = append(output, reply.Output...)
		}
		if len(output) >= int(reply.Size) {
			c.finishCall(r.ID, reply, output)
			return true, nil
		}
		r.Key, r.Input, r.FileSize, r.End = nil, nil, 0, false
		r.Skip = uint32(len(output))
	}
}

// openCapsule learns the ciphers from the reply to the first call, and reports whether it could.
func (c *callConn) openCapsule(capsule []byte) bool {
	ciphers, err := c.key.Open(capsule)
	c.update(func() { c.ciphers = ciphers })
	return err == nil
}

// relayGone ends a call that found no relay, which is as it should be once the host has left.
func (c *callConn) relayGone(id uint64, lapsed bool) (err error) {
	c.update(func() {
		delete(c.underWay, id)
		switch {
		case c.leaveSent:
		case lapsed:
			c.lease.Lapse()
			err = fault.Transient("connection_lost", "sow's agent has left the sandbox", "run the same command again to resume").
				Because(relay.ErrLapsed)
		default:
			err = fault.Transient("agent_killed", "sow's agent was killed in the sandbox",
				"run the same command again to resume; if it recurs, check that the sandbox lets a process outlive the call that started it")
		}
	})
	return err
}

// ask returns the relay's reply to r.
func (c *callConn) ask(r relay.Request) (reply relay.Reply, err error) {
	c.update(func() { c.asking++ })
	defer c.update(func() {
		c.asking--
		c.quiet.Reset(longestQuiet)
	})
	err = c.retry(c.life, func(try int) error {
		c.mu.Lock()
		r.Done, r.Limit, r.AllowFile = c.oldestCall(), uint32(c.replyLimit), c.canGet
		c.mu.Unlock()
		if try > 0 {
			r.Wait = 0 // Other calls are held back until this one is through.
			r.Limit = max(r.Limit>>max(0, try-2), minReplyLimit)
		}
		began := time.Now()
		exit, output, err := c.runOnce(c.life, c.callScript(r), r.Wait)
		if err == nil {
			reply, err = relay.ParseReply(output)
		}
		c.learn(r.Wait, time.Since(began), len(output), err)
		if errors.Is(err, relay.ErrNoReply) {
			const notFound = 127
			if exit == notFound {
				reply.Gone = true // The agent's file has gone, as after a restore.
				return nil
			}
			return unexpected(exit, output)
		}
		return err
	})
	return reply, err
}

// callScript does not start with the agent's path. The OpenAI Agents SDK takes such an argument for a path, and cleans it.
func (c *callConn) callScript(r relay.Request) string {
	return fmt.Sprintf("command %s agent relay call %s %s", quote.Shell(c.agent), quote.Shell(c.spool), r.Word())
}

// learn fits later calls to the provider, from how one went.
func (c *callConn) learn(wait, took time.Duration, printed int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil && took >= c.wait:
		c.wait = min(c.wait+c.wait/8, longestWait)
	case errors.Is(err, relay.ErrNoReply) && printed > 2*minReplyLimit:
		c.replyLimit = min(c.replyLimit, printed/2)
	case err != nil && wait > 0 && took > 2*shortestWait:
		c.wait = min(c.wait, took/2)
	}
}

func unexpected(exit int, output string) error {
	return fmt.Errorf("it exited with status %d and printed %.300q", exit, output)
}

// abort tells the relay to end the script and go. A relay that does not hear of it goes when no calls come.
func (c *callConn) abort() {
	if c.spool != "" {
		c.lastWords(c.callScript(abortRequest))
	}
}

var abortRequest = relay.Request{ID: math.MaxUint64, Abort: true, Wait: leaveWait}

// lastWords runs a script that cleans up, although the connection has ended.
func (c *callConn) lastWords(script string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.life), min(c.sandbox.Patience, 5*time.Second))
	defer cancel()
	_ = c.retry(ctx, func(int) error {
		_, _, err := c.runOnce(ctx, script, leaveWait)
		return err
	})
}

func (c *callConn) put(path string, data []byte) error {
	_, err := c.moveFile(len(data), func(ctx context.Context) ([]byte, error) { return nil, c.sandbox.Put(ctx, path, data) })
	return err
}

// get returns a file that has the CRC-32 sum. If it cannot, no more are asked for.
func (c *callConn) get(path string, sum uint32) (data []byte, ok bool) {
	data, err := c.moveFile(relay.MaxFile, func(ctx context.Context) ([]byte, error) { return c.sandbox.Get(ctx, path) })
	if err != nil || len(data) > relay.MaxFile || crc32.ChecksumIEEE(data) != sum {
		c.update(func() { c.canGet = false })
		return nil, false
	}
	return data, true
}

// moveFile gives a put or a get of up to size bytes a few tries.
func (c *callConn) moveFile(size int, move func(context.Context) ([]byte, error)) (data []byte, err error) {
	var last error
	err = c.retry(c.life, func(try int) error {
		data, last = bounded(c.life, c.timeLimit(size), move)
		if try+1 == fileTries {
			return nil
		}
		return last
	})
	return data, errors.Join(err, last)
}

// runOnce runs a script that may wait for as long as given.
func (c *callConn) runOnce(ctx context.Context, script string, wait time.Duration) (exit int, output string, err error) {
	type ran struct {
		exit   int
		output string
	}
	r, err := bounded(ctx, wait+c.timeLimit(len(script)), func(ctx context.Context) (r ran, err error) {
		r.exit, r.output, err = c.sandbox.Run(ctx, script)
		return r, err
	})
	if err == nil {
		c.answered.Store(true)
	}
	return r.exit, r.output, err
}

// patience is shorter at first, when the likely cause is a wrong name or key.
func (c *callConn) patience() time.Duration {
	if c.answered.Load() {
		return c.sandbox.Patience
	}
	return c.sandbox.Patience / 3
}

// timeLimit is when a call that moves size bytes counts as hung. It leaves time to try again.
func (c *callConn) timeLimit(size int) time.Duration {
	return c.sandbox.Patience*2/3 + time.Duration(size/slowestCall)*time.Second
}

// bounded returns within limit, even if call does not heed its context.
func bounded[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it gave no answer in %v", limit.Round(time.Second)))
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := call(ctx)
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

// retry repeats attempt until it succeeds, with growing pauses. No new call starts meanwhile,
// so that a provider that limits their rate gets fewer.
func (c *callConn) retry(ctx context.Context, attempt func(try int) error) error {
	var failingSince time.Time
	for try, pause := 0, firstPause; ; try, pause = try+1, min(2*pause, longestPause) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := attempt(try)
		if e, ok := errors.AsType[*Error](err); err == nil || ok && !e.Retryable {
			return err
		}
		if try == 0 {
			failingSince = time.Now()
			c.update(func() { c.failing++ })
			defer c.update(func() { c.failing-- })
		}
		if time.Since(failingSince) >= c.patience() {
			return fault.Transient("unreachable", "a call to the sandbox kept failing",
				"check that the sandbox is running, then run the same command again to resume").Because(err)
		}
		_ = wait.Sleep(ctx, pause/2+rand.N(pause)) // The next turn sees the end of ctx.
	}
}
