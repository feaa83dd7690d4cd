package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/transport"
)

// SandboxOffer describes a sandbox object of the client's.
type SandboxOffer struct {
	Handle shape.Handle
	// ID tells this sandbox from others. Without one, sow keeps a random one in the sandbox.
	ID string
	// Run, Put, Get and Spawn say which calls it takes.
	Run, Put, Get, Spawn bool
	// Text means that the streams of spawn carry only text.
	Text bool
	// MaxCalls is how many calls may be under way at once.
	MaxCalls int
}

// sandbox reaches a remote by calling the client.
type sandbox struct {
	client *client
	handle shape.Handle
	// calls is nil if the sandbox has spawn, which is faster.
	calls     *transport.Calls
	processes sync.WaitGroup
}

func newSandbox(c *client, offer SandboxOffer) (*sandbox, transport.Transport, error) {
	s := &sandbox{client: c, handle: offer.Handle}
	switch {
	case offer.Spawn && offer.Text:
		return s, transport.NewText(s), nil
	case offer.Spawn:
		return s, s, nil
	case !offer.Run:
		return nil, nil, usage("the sandbox has neither run nor spawn",
			"give it a method run(script) that returns the exit code and the output")
	}
	calls := transport.Sandbox{Run: s.run, MaxCalls: offer.MaxCalls}
	if offer.Put {
		calls.Put = s.put
	}
	if offer.Get {
		calls.Get = s.get
	}
	s.calls = transport.NewCalls(calls)
	return s, s.calls, nil
}

// shutdown waits for the calls that end the closed connections.
func (s *sandbox) shutdown() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if s.calls != nil {
		_ = s.calls.Shutdown(ctx)
	}
	s.processes.Wait()
}

func (s *sandbox) run(ctx context.Context, script string) (int, string, error) {
	var ran struct {
		Exit   int    `json:"exit"`
		Output string `json:"output"`
	}
	err := s.call(ctx, callback{method: "run", Handle: s.handle, Script: script}, &ran)
	return ran.Exit, ran.Output, err
}

func (s *sandbox) put(ctx context.Context, path string, data []byte) error {
	if data == nil {
		data = []byte{}
	}
	return s.call(ctx, callback{method: "put", Handle: s.handle, Path: path, Data: data}, nil)
}

func (s *sandbox) get(ctx context.Context, path string) (data []byte, err error) {
	err = s.call(ctx, callback{method: "get", Handle: s.handle, Path: path}, &data)
	return data, err
}

// call counts a failure as one that may pass, unless the client says otherwise.
func (s *sandbox) call(ctx context.Context, call callback, result any) error {
	err := s.client.call(ctx, call, result)
	if err == nil || ctx.Err() != nil {
		return err
	}
	failure := fault.Transient("sandbox_failed", "the sandbox's "+call.method+" failed",
		"check that the sandbox is running, then call again")
	if reply, ok := errors.AsType[*wireError](err); ok {
		data, _ := reply.Data.(map[string]any)
		failure.Retryable = data["retryable"] != false
	}
	return failure.Because(err)
}

// identifyScript prints the sandbox's id, having first stored NEW if it had none.
const identifyScript = `for dir in "${XDG_STATE_HOME:-$HOME/.local/state}/sow" "${TMPDIR:-/tmp}/sow-$(id -u)"; do
	(umask 077; set -C; mkdir -p "$dir" && echo NEW >"$dir/sandbox-id") 2>/dev/null
	[ -s "$dir/sandbox-id" ] && echo "sandbox-id=$(cat "$dir/sandbox-id")" && exit
done`

var identity = regexp.MustCompile(`sandbox-id=([a-z2-7]{12})`)

// identify names a sandbox that came with no id. Under one name, two sandboxes would share a baseline.
func (s *sandbox) identify(ctx context.Context) (string, error) {
	script := strings.Replace(identifyScript, "NEW", strings.ToLower(rand.Text()[:12]), 1)
	output, err := s.output(ctx, script)
	for pause := 100 * time.Millisecond; pause < 4*time.Second && err != nil && fault.From(err).Retryable; pause *= 2 {
		if err := wait.Sleep(ctx, pause); err != nil {
			return "", err
		}
		output, err = s.output(ctx, script)
	}
	if err != nil {
		return "", err
	}
	id := identity.FindStringSubmatch(output)
	if id == nil {
		message := fmt.Sprintf("sow could not keep an id in the sandbox, which printed %.200q", output)
		return "", fault.New(fault.Failed, "sandbox_unnamed", message, "check that it runs scripts with sh, or give it an id")
	}
	return id[1], nil
}

// output runs a short script, with no agent, and returns what it printed however it exited.
func (s *sandbox) output(ctx context.Context, script string) (string, error) {
	if s.calls != nil {
		_, output, err := s.run(ctx, script)
		return output, err
	}
	output, err := transport.Output(ctx, s, script, nil)
	if exit, ran := errors.AsType[*transport.ExitError](err); ran {
		return string(output) + exit.Stderr, nil
	}
	return string(output), err
}
