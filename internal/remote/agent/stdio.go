package agent

import (
	"errors"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
)

// stdio is a command's standard streams: three pipes, or one terminal.
type stdio struct {
	terminal bool
	// input and outputs are the agent's ends. A terminal has one output, which is also its input.
	input   *os.File
	outputs map[wire.Kind]*os.File
	// theirs are the command's standard input, output and error.
	theirs [3]*os.File
}

// openStdio returns a terminal of the given size, or if that is zero, pipes.
func openStdio(size protocol.WindowSize) (stdio, error) {
	if size != (protocol.WindowSize{}) {
		return openTerminal(size)
	}
	var s stdio
	var stdout, stderr *os.File
	var errs [3]error
	s.theirs[0], s.input, errs[0] = os.Pipe()
	stdout, s.theirs[1], errs[1] = os.Pipe()
	stderr, s.theirs[2], errs[2] = os.Pipe()
	s.outputs = map[wire.Kind]*os.File{protocol.KindStdout: stdout, protocol.KindStderr: stderr}
	err := errors.Join(errs[:]...)
	if err != nil {
		s.closeTheirs()
		s.closeOurs()
	}
	return s, err
}

func openTerminal(size protocol.WindowSize) (stdio, error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return stdio{}, fault.New(fault.Failed, "no_terminal", "a terminal cannot be opened",
			"mount /dev/pts there, or run the command without one").Because(err)
	}
	defer func() { _ = blocking.Close() }()
	// Deadlines work only on a file that does not block when it is opened.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return stdio{}, errors.Join(err, theirs.Close())
	}
	_ = unix.SetNonblock(fd, true)
	ours := os.NewFile(uintptr(fd), "terminal")
	s := stdio{terminal: true, input: ours, theirs: [3]*os.File{theirs, theirs, theirs}}
	s.outputs = map[wire.Kind]*os.File{protocol.KindStdout: ours}
	s.resize(size)
	return s, nil
}

// resize changes the size of a terminal, which sends its foreground job SIGWINCH.
func (s stdio) resize(size protocol.WindowSize) {
	if raw, err := s.input.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

// endInput tells the command that no more input comes. A terminal stays open, and gets the key for that.
func (s stdio) endInput() {
	const controlD = "\x04"
	if s.terminal {
		_, _ = s.input.WriteString(controlD)
	} else {
		_ = s.input.Close()
	}
}

func (s stdio) closeTheirs() {
	for _, file := range s.theirs {
		_ = file.Close()
	}
}

func (s stdio) closeOurs() {
	_ = s.input.Close()
	for _, file := range s.outputs {
		_ = file.Close()
	}
}
