// Package meter measures shell scripts from a small process of their own.
//
// Linux counts a parent's memory in its child's peak, so the benchmark cannot
// measure its own children; and the remote end's commands are sshd's children.
// The meter's few megabytes are thus the least that a peak can read.
package meter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sow/sow/bench/trees"
)

// Usage is what scripts took, with the processes that they waited for.
type Usage struct {
	Elapsed, CPU time.Duration
	// PeakBytes is the peak resident size of the largest process.
	PeakBytes int64
}

// A Log is a directory with a file for each script, named for the script's
// process id and empty while it runs.
type Log string

// ShellName is the name under which a program must call Run with the script
// that follows -c.
const ShellName = "metered-sh"

// Install makes the directory dir, with an empty Log and a copy of this program
// as its shell.
func Install(dir string) (Log, error) {
	l := Log(filepath.Join(dir, "log"))
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return l, errors.Join(os.MkdirAll(string(l), 0o755), trees.CopyEntry(self, l.Shell()))
}

// Shell is a stand-in for sh -c, also as a login shell, that records in l.
func (l Log) Shell() string { return filepath.Join(filepath.Dir(string(l)), ShellName) }

// Run runs script on this process's standard streams, records its usage in the
// Log of this copy of the program, and returns its exit code.
func Run(script string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Env = append(os.Environ(), "SHELL=/bin/sh")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	record, err := os.Create(filepath.Join(filepath.Dir(self), "log", strconv.Itoa(cmd.Process.Pid)))
	if waitErr := cmd.Wait(); err != nil || cmd.ProcessState == nil {
		return 0, errors.Join(err, waitErr)
	}
	state := cmd.ProcessState
	usage := Usage{time.Since(start), state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss << 10}
	code := state.ExitCode()
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		code = 128 + int(status.Signal())
	}
	return code, errors.Join(json.NewEncoder(record).Encode(usage), record.Close())
}

// Reset forgets all scripts so far, running or not.
func (l Log) Reset() error {
	entries, err := os.ReadDir(string(l))
	for _, entry := range entries {
		err = errors.Join(err, os.Remove(filepath.Join(string(l), entry.Name())))
	}
	return err
}

// read sums the scripts that have ended, and lists the rest.
func (l Log) read() (total Usage, running []int, err error) {
	entries, err := os.ReadDir(string(l))
	if err != nil {
		return total, nil, err
	}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(string(l), entry.Name()))
		if err != nil {
			return total, nil, err
		}
		var usage Usage
		if json.Unmarshal(data, &usage) != nil {
			pid, _ := strconv.Atoi(entry.Name())
			running = append(running, pid)
		}
		total = Usage{total.Elapsed + usage.Elapsed, total.CPU + usage.CPU, max(total.PeakBytes, usage.PeakBytes)}
	}
	return total, running, nil
}

// Total waits for all scripts to end and sums their usage.
func (l Log) Total(ctx context.Context) (Usage, error) {
	for {
		total, running, err := l.read()
		if err != nil || len(running) == 0 {
			return total, err
		}
		select {
		case <-ctx.Done():
			return total, fmt.Errorf("processes %v are still running: %w", running, ctx.Err())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Interrupt sends SIGINT to the running scripts.
func (l Log) Interrupt() error {
	_, running, err := l.read()
	for _, pid := range running {
		err = errors.Join(err, syscall.Kill(pid, syscall.SIGINT))
	}
	return err
}

// RunningCPU returns the CPU time so far of the running scripts and their
// descendants, to 10 ms.
func (l Log) RunningCPU() (time.Duration, error) {
	_, pending, err := l.read()
	if err != nil {
		return 0, err
	}
	paths, err := filepath.Glob("/proc/[0-9]*/stat")
	children, ticks := map[int][]int{}, map[int]int{}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		// The fields after the command's name are the third and up of proc_pid_stat(5).
		fields := strings.Fields(string(data)[strings.LastIndexByte(string(data), ')')+1:])
		if len(fields) < 15 {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], pid)
		for _, field := range fields[11:15] {
			n, _ := strconv.Atoi(field)
			ticks[pid] += n
		}
	}
	var total time.Duration
	for len(pending) > 0 {
		total += time.Duration(ticks[pending[0]]) * 10 * time.Millisecond
		pending = append(pending[1:], children[pending[0]]...)
	}
	return total, err
}
