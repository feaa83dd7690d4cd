package watch

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// The test binary is also the --rsh of every link. It is steered by, and reports in, files of the directory that it is given.
const (
	// downFile, while it exists, makes the remote unreachable.
	downFile = "down"
	// stallFile has a number of bytes. Once that many more have crossed, the link goes silent, and renames it to stalledFile.
	stallFile, stalledFile = "stall", "stalled"
	// linkFile and agentFile have the process ids of the last connection's relay, and of the shell whose child is its agent.
	linkFile, agentFile = "link.pid", "agent.pid"
	// aliveFile is locked by every remote command until it ends.
	aliveFile = "alive"
)

func relay(dir string, command []string) int {
	if _, err := os.Stat(filepath.Join(dir, downFile)); err == nil {
		_, _ = os.Stderr.WriteString("ssh: connect to host sandbox port 22: Connection refused\n")
		return 255
	}
	cmd := exec.Command("sh", "-c", "exec "+strings.TrimPrefix(strings.Join(command, " "), "exec "))
	alive, err := os.Create(filepath.Join(dir, aliveFile))
	if err != nil || syscall.Flock(int(alive.Fd()), syscall.LOCK_SH) != nil {
		return 255
	}
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{alive}
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if cmd.Start() != nil {
		return 255
	}
	for name, pid := range map[string]int{linkFile: os.Getpid(), agentFile: cmd.Process.Pid} {
		_ = os.WriteFile(filepath.Join(dir, name), []byte(strconv.Itoa(pid)), 0o600)
	}
	g := &gate{dir: dir}
	go func() {
		_, _ = io.Copy(gated{g, in}, os.Stdin)
		_ = in.Close()
	}()
	_, _ = io.Copy(gated{g, os.Stdout}, out)
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

type gate struct {
	dir     string
	passed  atomic.Int64
	stalled atomic.Bool
}

type gated struct {
	*gate
	to io.Writer
}

func (g gated) Write(p []byte) (int, error) {
	text, _ := os.ReadFile(filepath.Join(g.dir, stallFile))
	if limit, err := strconv.ParseInt(string(text), 10, 64); err == nil && g.passed.Add(int64(len(p))) > limit {
		g.stalled.Store(true)
		_ = os.Rename(filepath.Join(g.dir, stallFile), filepath.Join(g.dir, stalledFile))
	}
	if g.stalled.Load() {
		return len(p), nil
	}
	return g.to.Write(p)
}
