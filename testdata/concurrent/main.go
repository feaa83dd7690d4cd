// Command concurrent uses one open link from another module, over a transport of its own: concurrent DIR.
// It seeds, watches, and runs 50 commands and file calls at once while a pull is under way.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/watch"
)

// shell is a transport to this machine.
type shell struct{}

type running struct {
	io.Reader
	io.WriteCloser
	wait func() error
}

func (shell) Start(ctx context.Context, script string) (transport.Conn, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, err
	}
	return running{output, input, sync.OnceValue(cmd.Wait)}, nil
}

func (r running) CloseWrite() error { return r.WriteCloser.Close() }
func (r running) Wait() error       { return r.wait() }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx, dir := context.Background(), os.Args[1]
	local := filepath.Join(dir, "local")
	must(os.MkdirAll(local, 0o755))
	must(os.WriteFile(filepath.Join(local, "first"), []byte("first"), 0o644))

	// The pull stops at its first progress until all the calls are done, so they cannot have waited for it.
	pulling, callsDone := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(pulling)
		<-callsDone
	})
	l, err := seed.Join(seed.LinkOptions{
		Dir: local, StateDir: filepath.Join(dir, "state"), Transport: shell{}, FollowEvents: true,
		Settings: link.Settings{RemoteState: filepath.Join(dir, "remote-state")},
		Progress: func(p link.Progress) {
			if p.Phase == link.PhaseReceiving {
				pause()
			}
		},
	}, filepath.Join(dir, "remote"))
	must(err)
	defer l.Close()
	_, err = seed.Seed(ctx, l, seed.Options{})
	must(err)
	_, err = seed.Exec(ctx, l, seed.ExecOptions{Args: []string{"sh", "-c", "head -c 30000000 /dev/urandom >large"}})
	must(err)

	var background, calls sync.WaitGroup
	background.Go(func() {
		_, err := pullback.Pull(ctx, l, pullback.Options{})
		must(err)
	})
	<-pulling
	watching, stop := context.WithCancel(ctx)
	pulled := make(chan struct{}, 1)
	background.Go(func() {
		must(watch.Link(watching, l, watch.Options{Report: func(watch.Event) {
			select {
			case pulled <- struct{}{}:
			default:
			}
		}}))
	})
	const callers = 50
	for i := range callers {
		calls.Go(func() { must(call(ctx, l, fmt.Sprint("n", i))) })
	}
	calls.Wait()
	close(callsDone)

	// More calls run beside the watch, which brings the work of all of them home.
	for i := range callers {
		calls.Go(func() { must(call(ctx, l, fmt.Sprint("m", i))) })
	}
	calls.Wait()
	for home, _ := filepath.Glob(local + "/*/done"); len(home) < 2*callers; home, _ = filepath.Glob(local + "/*/done") {
		<-pulled
	}
	stop()
	background.Wait()
	large, err := os.Stat(filepath.Join(local, "large"))
	must(err)
	fmt.Println(2*callers, "callers came home, and", large.Size(), "bytes")
}

// call makes each kind of call, in a directory of its own.
func call(ctx context.Context, l *link.Link, dir string) error {
	var printed, read bytes.Buffer
	_, writeErr := seed.Write(ctx, l, dir+"/in", strings.NewReader(dir), seed.WriteOptions{})
	_, execErr := seed.Exec(ctx, l, seed.ExecOptions{Args: []string{"sh", "-c", "cat in - | tee out"}, Dir: dir, Stdin: strings.NewReader("!"), Stdout: &printed})
	renameErr := seed.Rename(ctx, l, dir+"/out", dir+"/done", seed.RenameOptions{})
	_, readErr := seed.Read(ctx, l, dir+"/done", &read)
	entries, listErr := seed.List(ctx, l, dir)
	if err := errors.Join(writeErr, execErr, renameErr, readErr, listErr); err != nil {
		return err
	}
	_, err := seed.Stat(ctx, l, dir+"/out", seed.StatOptions{})
	if printed.String() != dir+"!" || read.String() != dir+"!" || len(entries) != 2 || !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: printed %q, read %q, listed %v, and stat gave %w", dir, &printed, &read, entries, err)
	}
	return nil
}
