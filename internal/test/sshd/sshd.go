// Package sshd runs OpenSSH's server on a loopback port, with throwaway keys
// and a scratch home, for tests and the benchmark. It leaves no account behind.
package sshd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Options configures a Server.
type Options struct {
	// Dir is an empty directory for keys, the log and the home, which the
	// caller removes. Under root, other users must be able to enter its parents.
	Dir string
	// Shell is the login shell, by name or path. The default is sh.
	Shell string
	// Dropbear is the path of that server, to run in place of OpenSSH's. It needs CanUseGuest.
	Dropbear string
}

// Server is a running ssh server on 127.0.0.1.
type Server struct {
	Port int
	// User is the one account that can log in: an unprivileged one if this
	// process is root and may make mount namespaces, else its own.
	User     string
	UID, GID int
	// Home is the account's $HOME and working directory.
	Home string

	dir         string
	command     []string
	connections atomic.Int64
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// Find returns the path of the sshd program, which is often not on PATH.
func Find() (string, error) {
	for _, name := range []string{"sshd", "/usr/sbin/sshd", "/usr/local/sbin/sshd"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("sshd is not installed (Debian: apt-get install openssh-server)")
}

// Start starts a server that runs until Close or the end of ctx.
func Start(ctx context.Context, o Options) (*Server, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	shell, err := exec.LookPath(cmp.Or(o.Shell, "sh"))
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, Home: filepath.Join(dir, "home")}
	if o.Dropbear == "" {
		err = s.prepare(ctx, program, shell)
	} else {
		err = s.prepareDropbear(ctx, o.Dropbear, shell)
	}
	if err != nil {
		return nil, fmt.Errorf("set up sshd in %s: %w", dir, err)
	}
	// Listening here and running sshd as inetd would leaves no race for the
	// port, and makes every connection ours to end.
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	s.Port = listener.Addr().(*net.TCPAddr).Port
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	s.running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			s.connections.Add(1)
			s.running.Go(func() { s.serve(ctx, conn) })
		}
	})
	return s, nil
}

// serve runs sshd on one connection. The client sees any failure, and sshd.log says why.
func (s *Server) serve(ctx context.Context, conn *net.TCPConn) {
	defer func() { _ = conn.Close() }()
	socket, err := conn.File()
	if err != nil {
		return
	}
	defer func() { _ = socket.Close() }()
	cmd := exec.CommandContext(ctx, s.command[0], s.command[1:]...)
	cmd.Stdin, cmd.Stdout = socket, socket
	cmd.Cancel = func() error { return errors.Join(conn.CloseWrite(), conn.CloseRead()) }
	cmd.WaitDelay = 2 * time.Second
	_ = cmd.Run()
}

// Connections returns how many TCP connections the server has accepted.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Close ends every connection, and with it any client's shared master.
func (s *Server) Close() error {
	s.stop()
	s.running.Wait()
	return nil
}

// WriteConfig writes an ssh_config, for ssh -F, in which hostAlias (one or more
// patterns) logs in to this server without a prompt. port is s.Port, or that of
// a relay on 127.0.0.1. The file ends inside the Host block, so more can be appended.
func (s *Server) WriteConfig(path, hostAlias string, port int) error {
	return os.WriteFile(path, fmt.Appendf(nil, `Host %s
	HostName 127.0.0.1
	Port %d
	User %s
	IdentityFile "%s"
	IdentitiesOnly yes
	IdentityAgent none
	HostKeyAlias %s
	UserKnownHostsFile "%s"
	GlobalKnownHostsFile /dev/null
	StrictHostKeyChecking yes
	KexAlgorithms curve25519-sha256
	BatchMode yes
`, hostAlias, port, s.User, s.file("client_key"), hostKeyAlias, s.file("known_hosts")), 0o600)
}

func (s *Server) file(name string) string { return filepath.Join(s.dir, name) }
