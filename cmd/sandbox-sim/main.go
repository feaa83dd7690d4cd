// Command sandbox-sim stands in for a sandbox provider whose commands return
// only text, for tests. Each run of it is one call; see usage.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/transport"
)

const usage = `usage: sandbox-sim -dir DIR [FLAGS] COMMAND
  run              run the script on standard input, and print {"exit":N,"output":"..."}
  put PATH         write standard input to a file
  get PATH         print a file
  spawn SCRIPT     run a script, with streams that carry only text
  text HOST CMD    spawn, as an --rsh
  calls HOST CMD   an --rsh that carries its streams by run, put and get
A call that the provider fails exits with status 75.
`

const providerFailed = 75

func main() {
	var p sandboxsim.Provider
	flag.StringVar(&p.Dir, "dir", "", "the `directory` that holds the sandbox; its home is DIR/home")
	flag.DurationVar(&p.Delay, "delay", 0, "add this to each call")
	flag.IntVar(&p.FailEvery, "fail-every", 0, "fail every `N`th call")
	flag.IntVar(&p.RepeatEvery, "repeat-every", 0, "do every `N`th call twice")
	flag.IntVar(&p.Rate, "rate", 0, "accept `N` calls a second")
	flag.DurationVar(&p.KillAfter, "kill-after", 0, "kill a command that runs this long")
	flag.IntVar(&p.MaxReply, "max-reply", 0, "cut replies off at this many `bytes` (default 1 MB)")
	flag.BoolVar(&p.Log, "log", false, "keep what run, put and get are given and return, in DIR/log")
	flag.BoolVar(&p.Echo, "echo", false, "spawn echoes its input, and adds a newline to each write")
	flag.BoolVar(&p.Lines, "lines", false, "spawn passes on only whole lines")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	// A caller that leaves first must not end this process before its last calls.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, p, flag.Args())
	stop()
	if exit, ok := errors.AsType[*transport.ExitError](err); ok {
		fmt.Fprint(os.Stderr, exit.Stderr)
		os.Exit(exit.Code)
	}
	if errors.Is(err, flag.ErrHelp) {
		flag.Usage()
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox-sim:", err)
		os.Exit(providerFailed)
	}
}

func run(ctx context.Context, p sandboxsim.Provider, args []string) error {
	switch {
	case p.Dir == "":
	case len(args) == 1 && args[0] == "run":
		return runScript(ctx, p)
	case len(args) == 2 && args[0] == "put":
		data, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		return p.Put(ctx, args[1], data)
	case len(args) == 2 && args[0] == "get":
		data, err := p.Get(ctx, args[1])
		if err == nil {
			_, err = os.Stdout.Write(data)
		}
		return err
	case len(args) == 2 && args[0] == "spawn":
		return attach(ctx, p.Spawn(), args[1])
	case len(args) > 2 && args[0] == "text":
		return attach(ctx, p.Spawn(), strings.Join(args[2:], " "))
	case len(args) > 2 && args[0] == "calls":
		calls := transport.NewCalls(p.Sandbox())
		defer func() { _ = calls.Shutdown(context.WithoutCancel(ctx)) }()
		return attach(ctx, calls, strings.Join(args[2:], " "))
	}
	return flag.ErrHelp
}

func runScript(ctx context.Context, p sandboxsim.Provider) error {
	script, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	exit, output, err := p.Run(ctx, string(script))
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"exit": exit, "output": output})
}

// attach runs script with this process's streams.
func attach(ctx context.Context, t transport.Transport, script string) error {
	conn, err := t.Start(ctx, script)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.CloseWrite()
	}()
	if _, err := io.Copy(os.Stdout, conn); err != nil {
		return err
	}
	return conn.Wait()
}
