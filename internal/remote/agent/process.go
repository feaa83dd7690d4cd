package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sow/sow/internal/remote/protocol"
)

// process is a running command that leads a session, and so a process group, of its own.
type process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File
	ended                 chan struct{}
}

func startProcess(args, env []string, dir string) (*process, error) {
	path, err := findProgram(args[0], env, dir)
	if err != nil {
		return nil, err
	}
	p := &process{ended: make(chan struct{})}
	var in, out, errs *os.File
	var pipeErrs [3]error
	in, p.stdin, pipeErrs[0] = os.Pipe()
	p.stdout, out, pipeErrs[1] = os.Pipe()
	p.stderr, errs, pipeErrs[2] = os.Pipe()
	defer closeAll(in, out, errs)
	start := func(path string, args []string) error {
		p.cmd = &exec.Cmd{Path: path, Args: args, Env: env, Dir: dir, Stdin: in, Stdout: out, Stderr: errs, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
		return p.cmd.Start()
	}
	if err = errors.Join(pipeErrs[:]...); err == nil {
		err = start(path, args)
	}
	if errors.Is(err, syscall.ENOEXEC) {
		// As with execvp, a file without #! is a shell script.
		err = start("/bin/sh", append([]string{"sh", path}, args[1:]...))
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait()
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// findProgram searches the command's own PATH, where exec.LookPath would search the agent's.
func findProgram(name string, env []string, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = value
		}
	}
	for _, entry := range filepath.SplitList(search) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		if path, err := exec.LookPath(filepath.Join(entry, name)); err == nil {
			return path, nil
		}
	}
	return "", fs.ErrNotExist
}

// wait returns once the process has ended. It ends the whole group when ctx does, or after a timeout other than 0.
func (p *process) wait(ctx context.Context, timeout time.Duration) (exited protocol.Exited) {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	select {
	case <-p.ended:
	case <-ctx.Done():
		p.kill()
	case <-expired:
		exited.TimedOut = true
		p.kill()
	}
	<-p.ended
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if exited.Status = uint8(status.ExitStatus()); status.Signaled() {
		exited.Status = 128 + uint8(status.Signal())
	}
	return exited
}

func (p *process) kill() {
	group := -p.cmd.Process.Pid
	deadline := time.Now().Add(protocol.StopGrace)
	for err := syscall.Kill(group, syscall.SIGTERM); err == nil; err = syscall.Kill(group, 0) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(group, syscall.SIGKILL)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
