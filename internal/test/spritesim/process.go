package spritesim

import (
	"io"
	"os"
	"syscall"
)

const (
	home       = "/home/sprite"
	searchPath = home + "/.local/bin:" + toolsDir + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// command is what a machine is asked to run.
type command struct {
	Path      string
	Args, Env []string
	Dir       string
}

// process is the server's end of a command that runs in a machine.
type process struct {
	stdin, stdout, stderr *os.File
	// signals carries signal numbers to the machine, and status the exit code back.
	signals, status *os.File
}

// signal signals the process's group. Signal 0 does nothing.
func (p *process) signal(sig syscall.Signal) { _, _ = p.signals.Write([]byte{byte(sig)}) }

// wait returns the exit code, or false if the machine was halted first.
func (p *process) wait() (code int, exited bool) {
	var status [1]byte
	_, err := io.ReadFull(p.status, status[:])
	return int(status[0]), err == nil
}

func (p *process) release() { closeAll(p.stdin, p.stdout, p.stderr, p.signals, p.status) }

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
