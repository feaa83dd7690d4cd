package spritesim

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// machine is a booted Sprite: an init process in its own mount and PID
// namespaces. Every process inside ends with it, and it ends with the server.
type machine struct {
	init    *exec.Cmd
	control int
}

func boot(d disk) (*machine, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "control")
	var complaint bytes.Buffer
	m := &machine{control: pair[0], init: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{initName, string(d)}, Env: []string{"PATH=" + searchPath},
		Stdin: theirs, Stderr: &complaint,
		SysProcAttr: &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID, Setsid: true},
	}}
	if os.Geteuid() != 0 {
		asOrdinaryUser(m.init.SysProcAttr)
	}
	err = m.init.Start()
	_ = theirs.Close()
	if err != nil {
		_ = unix.Close(m.control)
		return nil, err
	}
	if n, err := uninterrupted(func() (int, error) { return unix.Read(m.control, make([]byte, 1)) }); n != 1 {
		m.halt()
		return nil, errors.Join(fmt.Errorf("boot: %s", bytes.TrimSpace(complaint.Bytes())), err)
	}
	return m, nil
}

func (m *machine) halt() {
	_ = m.init.Process.Kill()
	_ = m.init.Wait()
	_ = unix.Close(m.control)
}

// The pipes of a process, in the order in which they are passed to init.
const (
	pipeStdin = iota
	pipeStdout
	pipeStderr
	pipeSignals
	pipeStatus
	pipeCount
)

func (m *machine) start(c command) (_ *process, err error) {
	var request bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(c); err != nil {
		return nil, err
	}
	var ours, theirs [pipeCount]*os.File
	defer func() {
		closeAll(theirs[:]...)
		if err != nil {
			closeAll(ours[:]...)
		}
	}()
	var fds []int
	for i := range pipeCount {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		if i == pipeStdin || i == pipeSignals {
			ours[i], theirs[i] = theirs[i], ours[i]
		}
		fds = append(fds, int(theirs[i].Fd()))
	}
	if _, err := uninterrupted(func() (int, error) {
		return unix.SendmsgN(m.control, request.Bytes(), unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
	}); err != nil {
		return nil, err
	}
	return &process{
		stdin: ours[pipeStdin], stdout: ours[pipeStdout], stderr: ours[pipeStderr],
		signals: ours[pipeSignals], status: ours[pipeStatus],
	}, nil
}

func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
