package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/relay"
)

// process is a running command that leads a session, and so a process group, of its own.
type process struct {
	cmd   *exec.Cmd
	stdio stdio
	ended chan struct{}
	// dismiss ends the watchdog, and leaves the process group alone.
	dismiss func()
}

// startProcess runs args with the given streams, and closes the command's ends of them.
func startProcess(args, env []string, dir string, streams stdio) (*process, error) {
	defer streams.closeTheirs()
	path, err := findProgram(args[0], env, dir)
	if err != nil {
		return nil, err
	}
	p := &process{stdio: streams, ended: make(chan struct{})}
	start := func(path string, args []string) error {
		p.cmd = &exec.Cmd{
			Path: path, Args: args, Env: env, Dir: dir,
			Stdin: streams.theirs[0], Stdout: streams.theirs[1], Stderr: streams.theirs[2],
			SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: streams.terminal},
		}
		return p.cmd.Start()
	}
	err = start(path, args)
	if errors.Is(err, syscall.ENOEXEC) {
		// As with execvp, a file without #! is a shell script.
		err = start("/bin/sh", append([]string{"sh", path}, args[1:]...))
	}
	if err != nil {
		return nil, err
	}
	p.dismiss = startWatchdog(p.cmd.Process.Pid)
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait()
	}()
	return p, nil
}

// startWatchdog has a process group ended if the agent is killed. A provider
// kills only the agent's own group, and the command would run on, unseen and billed.
func startWatchdog(group int) (dismiss func()) {
	const script = `read -r _ || { kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"; }`
	watchdog := exec.Command("/bin/sh", "-c", script, "sow-watchdog", strconv.Itoa(group))
	watchdog.Dir, watchdog.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	leash, err := watchdog.StdinPipe()
	if err != nil || watchdog.Start() != nil {
		return func() {}
	}
	return func() {
		_, _ = io.WriteString(leash, "\n")
		go func() { _ = watchdog.Wait() }()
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
	defer p.dismiss()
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
	exited.Status = uint8(relay.ExitCode(p.cmd.ProcessState))
	return exited
}

func (p *process) kill() {
	group := -p.cmd.Process.Pid
	if p.stdio.terminal {
		// An interactive shell ignores SIGTERM, and passes a hangup on to its jobs.
		_ = syscall.Kill(group, syscall.SIGHUP)
	}
	deadline := time.Now().Add(protocol.StopGrace)
	for err := syscall.Kill(group, syscall.SIGTERM); err == nil; err = syscall.Kill(group, 0) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(group, syscall.SIGKILL)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
