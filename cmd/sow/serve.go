package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/rpc"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Answer JSON-RPC on standard input and output, for the SDKs",
		Long: `Offer every operation as JSON-RPC 2.0, one message a line, on links that stay
open. It ends when its input does, or the program that started it.`,
		Example: `  echo '{"jsonrpc": "2.0", "id": 1, "method": "hello"}' | sow serve`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.dryRun || a.yes || a.dir != "" || a.target != "" {
				return usage("serve takes its options from each request", "leave out the flags")
			}
			ctx, release := outliveTerminal(cmd.Context())
			defer release()
			ctx, stop := whileParentLives(ctx)
			defer stop()
			return rpc.Serve(ctx, os.Stdin, os.Stdout, buildVersion())
		},
	}
}

// whileParentLives returns a context that ends with the parent process. The
// end of input is not enough: a child that the parent forked may hold the pipe open.
func whileParentLives(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	parent := os.Getppid()
	go func() {
		defer stop()
		for os.Getppid() == parent && ctx.Err() == nil {
			time.Sleep(time.Second)
		}
	}()
	return ctx, stop
}
