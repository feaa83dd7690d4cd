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
	if Serve(ctx, stdio, stateDir) != nil {
		return 1
	}
	return 0
}
