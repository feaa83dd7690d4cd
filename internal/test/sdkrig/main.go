// Command sdkrig runs a command beside a loopback ssh server and a simulated
// Sprites service, for the tests of the SDKs. It sets SOW_TEST_RSH, a value for
// --rsh that reaches the server under any host name, and SPRITES_API_URL and SPRITES_TOKEN.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/sshd"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sdkrig:", err)
		os.Exit(1)
	}
}

func run(command []string) error {
	if len(command) == 0 {
		return errors.New("usage: sdkrig COMMAND [ARG...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("/tmp", "sow")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// The server's account must be able to enter it.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	host, err := sshd.Start(ctx, sshd.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer func() { _ = host.Close() }()
	config := filepath.Join(dir, "ssh_config")
	if err := host.WriteConfig(config, "*", host.Port); err != nil {
		return err
	}
	sprites, err := spritesim.Start(spritesim.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = sprites.Close() }()

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(),
		"SOW_TEST_RSH=ssh -F "+quote.Shell(config), "SPRITES_API_URL="+sprites.URL, "SPRITES_TOKEN="+sprites.Token)
	return cmd.Run()
}
