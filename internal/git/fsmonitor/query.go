package fsmonitor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Everything is the path that stands for all, when the daemon has lost events.
const Everything = "/"

var errMalformed = errors.New("git's monitor gave a malformed answer")

// Changes returns the paths that have changed since the last call, relative to the root. On macOS,
// a directory's ends with a slash. FSEvents keeps no order, so a change may come a call late.
func (d *Daemon) Changes(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := dial(d.socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// Each way, a message is pkt-lines and then a flush packet.
	if _, err := fmt.Fprintf(conn, "%04x%s0000", 4+len(d.token), d.token); err != nil {
		return nil, err
	}
	token, paths, err := readAnswer(bufio.NewReader(conn))
	if err == nil {
		d.token = token
	}
	return paths, err
}

// dial connects to a Unix socket. The agent does without package net, for its size.
func dial(path string) (*os.File, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	syscall.CloseOnExec(fd)
	// Closing the file interrupts a read only if the socket does not block.
	if err := errors.Join(syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}), syscall.SetNonblock(fd, true)); err != nil {
		_ = syscall.Close(fd)
		return nil, &os.PathError{Op: "connect to", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// readAnswer reads a token and paths, each of which ends with a NUL.
func readAnswer(r io.Reader) (token string, paths []string, err error) {
	var text strings.Builder
	for {
		var header [4]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return "", nil, err
		}
		length, err := strconv.ParseUint(string(header[:]), 16, 16)
		if err != nil || length > 0 && length < 4 {
			return "", nil, errMalformed
		}
		if length == 0 {
			break
		}
		if _, err := io.CopyN(&text, r, int64(length-4)); err != nil {
			return "", nil, err
		}
	}
	fields := strings.Split(text.String(), "\x00")
	last := len(fields) - 1
	if fields[0] == "" || fields[last] != "" {
		return "", nil, errMalformed
	}
	return fields[0], fields[1:last], nil
}
