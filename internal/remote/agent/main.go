package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// Main serves the host on standard input and output, and returns the exit code.
// The script that starts the agent names its state directory in SOW_STATE_DIR.
// If the host has not spoken yet, SOW_REPLY is what to tell it, and SOW_LINK the link that it will name.
// SOW_SCAN is then set if it will ask for a scan.
func Main() int {
	stateDir := os.Getenv("SOW_STATE_DIR")
	if stateDir == "" {
		fmt.Fprintln(os.Stderr, "sow's agent is started by sow itself: run `sow seed DIR TARGET`")
		return 2
	}
	// The host leaves without waiting, and a late acknowledgement must not kill the agent before it saves its caches.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	stdio := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	s := newServer(stateDir)
	if reply, link := os.Getenv("SOW_REPLY"), os.Getenv("SOW_LINK"); reply != "" {
		if s.warm(ctx, link); os.Getenv("SOW_SCAN") != "" {
			s.scanEarly(ctx)
		}
		if answerForScript(stdio, reply) != nil {
			return 1
		}
	}
	// Commands that the agent runs are not to see them.
	_, _, _ = os.Unsetenv("SOW_REPLY"), os.Unsetenv("SOW_LINK"), os.Unsetenv("SOW_SCAN")
	if s.run(ctx, stdio) != nil {
		return 1
	}
	return 0
}
