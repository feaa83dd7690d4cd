package relay

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	socketName = "socket"
	// startingFor is how long a spool may exist before its relay must be listening.
	startingFor = time.Minute
)

// start makes the spool and its relay, unless an earlier try has, and then makes the first call.
func start(spool, request string) error {
	if err := os.MkdirAll(spool, 0o700); err != nil {
		return err
	}
	listener, err := socketIn(spool, listen)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		time.Sleep(100 * time.Millisecond) // The other try may be about to listen.
	case err != nil:
		_ = os.RemoveAll(spool)
		return err
	default:
		if err := detach(spool, listener); err != nil {
			_ = os.RemoveAll(spool)
			return err
		}
	}
	return call(spool, request)
}

func listen(fd int, address syscall.Sockaddr) error {
	if err := syscall.Bind(fd, address); err != nil {
		return err
	}
	return syscall.Listen(fd, syscall.SOMAXCONN)
}

// detach hands listener to a relay that outlives this call, and holds none of its streams.
func detach(spool string, listener *os.File) error {
	defer func() { _ = listener.Close() }()
	cmd := exec.Command(os.Args[0], "agent", "relay", "serve", spool)
	cmd.ExtraFiles = []*os.File{listener}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// call passes a request to the relay, and prints its reply.
func call(spool, request string) error {
	conn, err := socketIn(spool, syscall.Connect)
	if err != nil && !hasNoRelay(err) {
		return err
	}
	var reply []byte
	if err == nil {
		if _, err = io.WriteString(conn, request+"\n"); err == nil {
			reply, _ = io.ReadAll(conn)
		}
	}
	if len(reply) == 0 {
		// A relay answers every call that it lives to answer.
		return reportGone(spool, request)
	}
	_, err = os.Stdout.Write(reply)
	return err
}

// reportGone answers for a relay that is not there, and removes its spool unless other calls must learn of a lapse.
func reportGone(spool, request string) error {
	lapsed := hasLapsed(spool)
	if r, _ := parseRequest([]byte(request)); !lapsed || r.Abort || r.Leave {
		_ = os.RemoveAll(spool)
	}
	return ToHost.writeFrame(os.Stdout, Reply{Gone: true, Lapsed: lapsed}.body())
}

func hasNoRelay(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED)
}

// socketIn returns a socket that attach has tied to the one in spool. It goes
// there for the while, since an address is too short for most paths.
// The agent does without package net, for its size.
func socketIn(spool string, attach func(fd int, address syscall.Sockaddr) error) (*os.File, error) {
	if back, err := os.Getwd(); err == nil {
		defer func() { _ = os.Chdir(back) }()
	}
	if err := os.Chdir(spool); err != nil {
		return nil, err
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	syscall.CloseOnExec(fd)
	if err := attach(fd, &syscall.SockaddrUnix{Name: socketName}); err != nil {
		_ = syscall.Close(fd)
		return nil, &os.PathError{Op: "use the socket in", Path: spool, Err: err}
	}
	return os.NewFile(uintptr(fd), socketName), nil
}

// sweep removes the spools in dir whose relays have gone with no host to notice.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < startingFor {
			continue
		}
		spool := filepath.Join(dir, entry.Name())
		if conn, err := socketIn(spool, syscall.Connect); err == nil {
			_ = conn.Close()
		} else if hasNoRelay(err) {
			_ = os.RemoveAll(spool)
		}
	}
}
