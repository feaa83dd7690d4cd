// Package fsmonitor runs git's file system monitor on any directory, and asks it
// what has changed. On macOS that is a way to FSEvents without cgo.
package fsmonitor

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/git/gitcmd"
)

// supervisor runs the daemon until its own input ends, as that does even if sow
// is killed, and then removes the directory $1. Only the daemon keeps the output open.
const supervisor = `dir=$1; shift
"$@" </dev/null &
exec >/dev/null
trap '' TERM
read -r _
kill 0
wait
rm -rf -- "$dir"`

// patience bounds the wait for the daemon's start, and for each answer.
const patience = 30 * time.Second

// Daemon is a running monitor. It serves one goroutine.
type Daemon struct {
	supervisor *exec.Cmd
	// lifeline is the supervisor's input.
	lifeline io.Closer
	socket   string
	// token stands for the moment of the last answer.
	token string
}

// Start returns a daemon that sees all changes below root from now on. It has a repository
// of its own, so root need not be a checkout, and a monitor of the user's is left alone.
// If root has a .git directory, git keeps its cookie files there.
func Start(ctx context.Context, root string) (*Daemon, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The name is short, since a socket's path has at most 104 bytes on macOS.
	dir, err := os.MkdirTemp("", "sow-")
	if err != nil {
		return nil, err
	}
	d, output, err := launch(ctx, root, dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	go func() {
		_, _ = io.Copy(io.Discard, output)
		cancel()
	}()
	for {
		_, err := d.Changes(ctx)
		if err == nil {
			return d, nil
		}
		if wait.Sleep(ctx, 10*time.Millisecond) != nil {
			d.Close()
			return nil, err
		}
	}
}

// launch starts the supervisor, with a repository in dir. The output ends when the daemon does.
func launch(ctx context.Context, root, dir string) (d *Daemon, output io.Reader, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, nil, err
	}
	if _, err := gitcmd.Output(ctx, dir, "init", "--quiet", "--template="); err != nil {
		return nil, nil, err
	}
	gitDir := filepath.Join(dir, ".git")
	git := gitcmd.Command(ctx, root, "fsmonitor--daemon", "run")
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", supervisor, "sh", dir}, git.Args)...)
	// As ".", the root gets the spelling that the disk has, which is that of its events.
	cmd.Dir, cmd.Env = root, append(git.Env, "GIT_DIR="+gitDir, "GIT_WORK_TREE=.")
	// The supervisor signals its whole group, and must outlive a signal to sow's.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if output, err = cmd.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	d = &Daemon{supervisor: cmd, lifeline: lifeline, socket: filepath.Join(gitDir, "fsmonitor--daemon.ipc"), token: "builtin:none"}
	return d, output, cmd.Start()
}

// Close ends the daemon, and returns once it is gone.
func (d *Daemon) Close() {
	_ = d.lifeline.Close()
	_ = d.supervisor.Wait()
}
