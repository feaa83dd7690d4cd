// Command sprite-sim serves a simulated Fly.io Sprites API on loopback, for
// tests and for trying sow with no account. Its first two lines of output are
// the SPRITES_API_URL and SPRITES_TOKEN to export.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/spritesim"
)

func main() {
	if err := run(); err != nil {
		e := fault.From(err)
		fmt.Fprintf(os.Stderr, "sprite-sim: %v\n", e)
		if e.Code != "failed" {
			fmt.Fprintf(os.Stderr, "next: %s\n", e.Next)
		}
		os.Exit(int(e.Class))
	}
}

func run() error {
	var opts spritesim.Options
	flag.StringVar(&opts.Dir, "dir", "", "keep Sprites in this `directory` (default: a temporary one, removed on exit)")
	flag.StringVar(&opts.Listen, "listen", "127.0.0.1:0", "loopback `address` to serve on")
	flag.DurationVar(&opts.IdleAfter, "idle", 30*time.Second, "how long an unused Sprite stays running")
	flag.Var(&opts.Faults, "fault", fmt.Sprintf("comma-separated `faults` to switch on: any of\n%v\n(together: survivable), and %v",
		spritesim.Survivable, spritesim.CheckpointError))
	flag.StringVar((*string)(&opts.Userland), "userland", "", "give Sprites these basic `tools` in place of this machine's: uutils or busybox")
	flag.Parse()
	if flag.NArg() > 0 {
		return fault.New(fault.Usage, "usage", fmt.Sprintf("unexpected argument %q", flag.Arg(0)), "run `sprite-sim -h` for the flags")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	server, err := spritesim.Start(opts)
	if err != nil {
		return err
	}
	fmt.Printf("SPRITES_API_URL=%s\nSPRITES_TOKEN=%s\n", server.URL, server.Token)
	<-ctx.Done()
	return server.Close()
}
