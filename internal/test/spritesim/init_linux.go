package spritesim

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// initName is the argv[0] under which this executable is a Sprite's first process.
const initName = "sprite-sim-init"

func init() {
	if len(os.Args) != 2 || os.Args[0] != initName || os.Getpid() != 1 {
		return
	}
	if err := runInit(disk(os.Args[1])); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// asOrdinaryUser adds a user namespace in which init keeps its ids and may mount.
func asOrdinaryUser(attr *syscall.SysProcAttr) {
	attr.Cloneflags |= unix.CLONE_NEWUSER
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
}

// runInit starts the commands that arrive on stdin, a socket, until the server closes it.
func runInit(d disk) error {
	// Capabilities belong to a thread, and commands must inherit this one's.
	runtime.LockOSThread()
	unix.Umask(0o022)
	if err := enterRoot(d); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	children := &children{status: map[int]*os.File{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			children.reap()
		}
	}()
	if _, err := unix.Write(0, []byte{1}); err != nil {
		return err
	}
	request, rights := make([]byte, 2*maxURL), make([]byte, unix.CmsgSpace(4*pipeCount))
	for {
		n, err := uninterrupted(func() (int, error) {
			n, _, _, _, err := unix.Recvmsg(0, request, rights, unix.MSG_CMSG_CLOEXEC)
			return n, err
		})
		if n <= 0 {
			return err
		}
		var c command
		if err := gob.NewDecoder(bytes.NewReader(request[:n])).Decode(&c); err != nil {
			return err
		}
		pipes, err := passedFiles(rights)
		if err != nil {
			return err
		}
		children.start(c, pipes)
	}
}

func passedFiles(rights []byte) (files []*os.File, err error) {
	messages, err := unix.ParseSocketControlMessage(rights)
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "pipe"))
	}
	return files, err
}

// enterRoot moves into a root that shows the host's top-level directories,
// with the Sprite's own /home, /.sprite and /proc. The host's root gains nothing.
func enterRoot(d disk) error {
	root := d.mountPoint()
	mount := func(source, target, kind string, flags uintptr) error {
		target = filepath.Join(root, target)
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		return os.NewSyscallError("mount "+target, unix.Mount(source, target, kind, flags, ""))
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("make mounts private", err)
	}
	if err := mount("tmpfs", "/", "tmpfs", 0); err != nil {
		return err
	}
	entries, err := os.ReadDir("/")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch path := "/" + entry.Name(); {
		case path == "/home", path == "/proc", path == "/.sprite":
		case entry.IsDir():
			err = mount(path, path, "", unix.MS_BIND|unix.MS_REC)
		case entry.Type() == fs.ModeSymlink:
			var target string
			if target, err = os.Readlink(path); err == nil {
				err = os.Symlink(target, root+path)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(
		mount(d.home(), home, "", unix.MS_BIND),
		mount(d.run(), "/.sprite", "", unix.MS_BIND),
		mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC),
		os.Chmod(root, 0o755),
		os.Chdir(root),
	); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return errors.Join(os.NewSyscallError("detach the old root", unix.Unmount(".", unix.MNT_DETACH)), os.Chdir(home))
}

// children maps each running command to the pipe that takes its exit code.
type children struct {
	mu     sync.Mutex
	status map[int]*os.File
}

func (ch *children) start(c command, pipes []*os.File) {
	stdio := pipes[:pipeSignals]
	defer closeAll(stdio...)
	if stat, err := os.Stat(c.Dir); err != nil || !stat.IsDir() {
		c.Dir = home
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	path, err := exec.LookPath(c.Path)
	var p *os.Process
	if err == nil {
		p, err = os.StartProcess(path, c.Args, &os.ProcAttr{Dir: c.Dir, Env: c.Env, Files: stdio, Sys: &syscall.SysProcAttr{Setsid: true}})
	}
	if err != nil {
		fmt.Fprintln(pipes[pipeStderr], err)
		_, _ = pipes[pipeStatus].Write([]byte{127})
		closeAll(pipes[pipeSignals:]...)
		return
	}
	pid := p.Pid
	_ = p.Release()
	ch.status[pid] = pipes[pipeStatus]
	go func() {
		defer closeAll(pipes[pipeSignals])
		for sig := []byte{0}; ; {
			if _, err := pipes[pipeSignals].Read(sig); err != nil {
				return
			}
			_ = unix.Kill(-pid, unix.Signal(sig[0]))
		}
	}()
}

// reap collects every dead process, orphans included.
func (ch *children) reap() {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for {
		var state unix.WaitStatus
		pid, _ := uninterrupted(func() (int, error) { return unix.Wait4(-1, &state, unix.WNOHANG, nil) })
		if pid <= 0 {
			return
		}
		code := state.ExitStatus()
		if state.Signaled() {
			code = 128 + int(state.Signal())
		}
		if status := ch.status[pid]; status != nil {
			delete(ch.status, pid)
			_, _ = status.Write([]byte{byte(code)})
			closeAll(status)
		}
	}
}
