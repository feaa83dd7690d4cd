package testenv

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/sshd"
)

// SSHHost is a loopback ssh server that lives as long as the test.
type SSHHost struct {
	*sshd.Server
	// Alias is the server's host name in Config.
	Alias string
	// Config is the path of the client's ssh_config. Every name in it leads to this server.
	Config string
	// RSH is a value for --rsh that uses Config.
	RSH string
}

// SSH starts a server whose account has the given login shell, such as "sh".
func SSH(t testing.TB, shell string) *SSHHost {
	t.Helper()
	return startSSH(t, sshd.Options{Shell: Need(t, shell)})
}

// Dropbear is SSH with the server that small images have.
func Dropbear(t testing.TB) *SSHHost {
	t.Helper()
	if !sshd.CanUseGuest(t.Context()) {
		Unavailable(t, "Dropbear needs an account of its own, and so root")
	}
	return startSSH(t, sshd.Options{Shell: "/bin/sh", Dropbear: Need(t, "/usr/sbin/dropbear")})
}

func startSSH(t testing.TB, o sshd.Options) *SSHHost {
	t.Helper()
	Need(t, "sshd")
	client, dir := Need(t, "ssh"), PublicDir(t)
	o.Dir = dir
	server, err := sshd.Start(context.Background(), o)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	h := &SSHHost{Server: server, Alias: "sandbox", Config: filepath.Join(dir, "ssh_config")}
	h.RSH = quote.Shell(client) + " -F " + quote.Shell(h.Config)
	must(t, server.WriteConfig(h.Config, "*", server.Port))
	return h
}

// OnPath makes plain ssh read Config in place of the user's own, by way of Program.
func (h *SSHHost) OnPath(t testing.TB) {
	t.Helper()
	Program(t, "ssh", "exec "+h.RSH+` "$@"`)
}

// Configure puts lines at the top of Config, where they beat the rest.
func (h *SSHHost) Configure(t testing.TB, lines string) {
	t.Helper()
	rest, err := os.ReadFile(h.Config)
	must(t, err)
	must(t, os.WriteFile(h.Config, append([]byte(lines+"\n"), rest...), 0o600))
}
