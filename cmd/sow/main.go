// Command sow seeds a remote sandbox with a local project, keeps it current, and brings its edits home.
package main

import (
	"bufio"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sow/sow/internal/base/heap"
	"github.com/sow/sow/internal/remote/agent"
	"github.com/sow/sow/internal/remote/install"
)

func main() { os.Exit(run()) }

func run() int {
	heap.Tune()
	if agent.Invoked() {
		return agent.Main()
	}
	install.UseSelf()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal stops in order, and a second at once.
	context.AfterFunc(ctx, stop)
	a := &app{out: bufio.NewWriter(os.Stdout)}
	return a.execute(ctx, os.Args[1:])
}
