package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/sow/sow/internal/remote/relay"
)

// Invoked reports whether this process was started as the agent, for a program that is more than that.
func Invoked() bool {
	return len(os.Args) == 2 && os.Args[1] == "agent" || invokedAsRelay()
}

func invokedAsRelay() bool {
	return len(os.Args) > 3 && os.Args[1] == "agent" && os.Args[2] == "relay"
}

// Main serves the host on standard input and output, and returns the exit code.
// The script that starts the agent names its state directory in SOW_STATE_DIR.
// If the host has not spoken yet, SOW_TOKEN marks the answer to its greeting, and SOW_LINK is the link that it will name.
func Main() int {
	if invokedAsRelay() {
		return relay.Main(os.Args[3:])
	}
	stateDir := os.Getenv("SOW_STATE_DIR")
	if stateDir == "" {
		fmt.Fprintln(os.Stderr, "sow's agent is started by sow itself: run `sow seed DIR TARGET`, or `sow agent install DIR` for an image")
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
	token, link := takeEnv("SOW_TOKEN"), takeEnv("SOW_LINK")
	if token != "" {
		s.warm(ctx, link)
		if answerForScript(stdio, token) != nil {
			return 1
		}
	}
	if s.run(ctx, stdio) != nil {
		return 1
	}
	return 0
}

// takeEnv returns a variable, and keeps it from the commands that the agent runs.
func takeEnv(name string) string {
	value := os.Getenv(name)
	_ = os.Unsetenv(name)
	return value
}
