package crash

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

// A step is a system call by which sow or its agent is about to change a file.
// The kernel holds each one until the test has seen it: see seccomp_unotify(2).
type step struct {
	// number counts the steps of both ends, from 1.
	number int
	call   int32
	// arguments are the call's.
	arguments [6]uint64
	// caller is the client or the agent. The agent is nil until its first step.
	caller, client, agent *os.Process
}

var changingCalls = []uint32{
	unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINKAT, unix.SYS_SYMLINKAT, unix.SYS_FCHMOD,
	unix.SYS_FTRUNCATE, unix.SYS_PWRITE64, unix.SYS_UTIMENSAT, unix.SYS_FSYNC, unix.SYS_SYNCFS, unix.SYS_SYNC,
}

// The main thread must never take the filter, since it could not end with its goroutine.
func init() { runtime.LockOSThread() }

// holdSteps has the kernel report the steps of this thread, and of the processes that it starts.
func holdSteps(calls []uint32) (listener int, err error) {
	const callOffset, thirdArgumentOffset = 0, 32
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	program := []unix.SockFilter{load(callOffset)}
	for i, call := range calls {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jt: uint8(len(calls) - i + 2)})
	}
	program = append(program,
		unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_OPENAT, Jf: 3},
		load(thirdArgumentOffset),
		unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.O_CREAT, Jf: 1},
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// notice and verdict are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notice struct {
		id        uint64
		thread    uint32
		_         uint32
		call      int32
		_         [12]byte
		arguments [6]uint64
	}
	verdict struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

func control[T notice | verdict](listener int, request uintptr, argument *T) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(argument)))
	return errno == 0
}

// sowProcess returns the process that a thread belongs to, if that is sow or its agent.
func sowProcess(thread uint32) (pid int, ok bool) {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", thread))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
	_, group, _ := strings.Cut(string(status), "Tgid:")
	_, err := fmt.Sscan(group, &pid)
	return pid, err == nil && strings.HasPrefix(filepath.Base(program), "sow")
}

// stepThrough runs cmd, and calls before ahead of each step, which fails with the error that it returns, if any.
// More calls may count as steps. It calls idle, unless nil, while there is no step. It returns once all that cmd started has ended.
func (w *world) stepThrough(cmd *exec.Cmd, before func(step) syscall.Errno, idle func(client *os.Process), more ...uint32) (out e2e.Output, steps int) {
	w.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var listener int
	var holdErr error
	started := make(chan error)
	go func() {
		// The thread stays locked, so it ends here, and its filter lives on only in cmd.
		runtime.LockOSThread()
		if listener, holdErr = holdSteps(slices.Concat(changingCalls, more)); holdErr != nil {
			close(started)
			return
		}
		started <- cmd.Start()
	}()
	if e2e.Must(w, <-started); holdErr != nil {
		testenv.Unavailable(w, "system calls cannot be held: %v", holdErr)
	}
	defer func() { _ = unix.Close(listener) }()
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	s := step{client: cmd.Process}
	for deadline := time.Now().Add(patience); ; {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(events, 20); !errors.Is(err, unix.EINTR) {
			e2e.Must(w, err)
		}
		var n notice
		switch {
		case time.Now().After(deadline):
			_ = cmd.Process.Signal(syscall.SIGQUIT)
			<-ended
			w.Fatalf("sow or its agent hangs:\n%s%s", &stdout, &stderr)
		case events[0].Revents&unix.POLLHUP != 0:
			<-ended
			return e2e.Output{TB: w, Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}, s.number
		case events[0].Revents == 0 && idle != nil:
			idle(cmd.Process)
		case events[0].Revents&unix.POLLIN != 0 && control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n):
			v := verdict{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			if pid, ok := sowProcess(n.thread); ok {
				if errno := cmp.Or(before(s.next(pid, n)), w.refused[s.call]); errno != 0 {
					v.errno, v.flags = -int32(errno), 0
				}
			}
			control(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &v)
		}
	}
}

func (s *step) next(pid int, n notice) step {
	s.number, s.call, s.arguments, s.caller = s.number+1, n.call, n.arguments, s.client
	if pid != s.client.Pid {
		if s.agent == nil || s.agent.Pid != pid {
			s.agent, _ = os.FindProcess(pid)
		}
		s.caller = s.agent
	}
	return *s
}

// file returns the path of the descriptor that is the call's argument at i.
func (s step) file(i int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", s.caller.Pid, int32(s.arguments[i])))
	return path
}
