package fsmonitor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
)

// Everything is the path that stands for all, when the daemon has lost events.
const Everything = "/"

var errMalformed = errors.New("git's monitor gave a malformed answer")

// Changes returns the paths that have changed since the last call, relative to the root. On macOS,
// a directory's ends with a slash. FSEvents keeps no order, so a change may come a call late.
func (d *Daemon) Changes(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", d.socket)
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
