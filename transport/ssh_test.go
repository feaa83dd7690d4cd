package transport_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/transporttest"
)

func plainSSH(t *testing.T, shell string) (*testenv.SSHHost, transport.Options) {
	t.Helper()
	host := testenv.SSH(t, shell)
	host.OnPath(t)
	return host, transport.Options{ControlDir: testenv.PublicDir(t)}
}

func TestSSHLoginShells(t *testing.T) {
	for _, shell := range []string{"sh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			host, options := plainSSH(t, shell)
			tr := open(t, host.Alias+":ws", options)
			transporttest.Run(t, tr)
			if got, want := output(t, tr, `echo "$HOME" "$(id -u)"`), fmt.Sprint(host.Home, " ", host.UID); got != want {
				t.Errorf("logged in as %q, want %q", got, want)
			}
			if n := host.Connections(); n != 1 {
				t.Errorf("used %d connections, want one shared", n)
			}
		})
	}
}

func TestSSHProxyJump(t *testing.T) {
	host, options := plainSSH(t, "sh")
	host.Configure(t, "Host inner\nProxyJump "+host.Alias)
	transporttest.Run(t, open(t, fmt.Sprintf("ssh://%s@inner:%d/~/ws", host.User, host.Port), options))
	if n := host.Connections(); n != 2 {
		t.Errorf("used %d connections, want the jump and the inner one", n)
	}
}

func TestSSHAsRSH(t *testing.T) {
	host := testenv.SSH(t, "sh")
	host.Configure(t, "ControlMaster auto\nControlPersist 60\nControlPath "+testenv.PublicDir(t)+"/socket")
	transporttest.Run(t, open(t, host.Alias+":ws", transport.Options{RSH: host.RSH}))
}

func TestSSHOverridesInteractiveSettings(t *testing.T) {
	host, options := plainSSH(t, "sh")
	scratch := testenv.PublicDir(t)
	host.Configure(t, `RequestTTY force
RemoteCommand tmux attach
PermitLocalCommand yes
LocalCommand echo local noise
StdinNull yes
SessionType none
LocalForward `+scratch+"/forwarded "+scratch+"/nothing")
	out, err := transport.Output(t.Context(), open(t, host.Alias+":ws", options), "[ -t 0 ] || cat", strings.NewReader("plain\n"))
	if err != nil || string(out) != "plain\n" {
		t.Errorf("got %q, %v", out, err)
	}
	if _, err := os.Lstat(scratch + "/forwarded"); err == nil {
		t.Error("a forwarding was set up")
	}
}

// OpenSSH before 7.6 refuses the option RemoteCommand.
func TestSSHGetsOnlyOptionsThatItKnows(t *testing.T) {
	host, options := plainSSH(t, "sh")
	testenv.Program(t, "ssh", `case "$*" in *RemoteCommand*) exit 255; esac; exec `+host.RSH+` "$@"`)
	if got := output(t, open(t, host.Alias+":ws", options), "echo in"); got != "in" {
		t.Errorf("got %q", got)
	}
}

func TestSSHKeepsTheUsersOwnSharing(t *testing.T) {
	host, options := plainSSH(t, "sh")
	socket := testenv.PublicDir(t) + "/own"
	host.Configure(t, "ControlMaster auto\nControlPersist 60\nControlPath "+socket)
	for range 2 {
		output(t, open(t, host.Alias+":ws", options), "true")
	}
	if _, err := os.Lstat(socket); err != nil || host.Connections() != 1 {
		t.Errorf("%d connections; the user's socket: %v", host.Connections(), err)
	}
}

func TestSSHSharesFromAnyControlDir(t *testing.T) {
	for _, name := range []string{strings.Repeat("long", 30), "a b", "100%"} {
		t.Run(name[:3], func(t *testing.T) {
			host, options := plainSSH(t, "sh")
			options.ControlDir = filepath.Join(options.ControlDir, name)
			for range 2 {
				output(t, open(t, host.Alias+":ws", options), "true")
			}
			if n := host.Connections(); n != 1 {
				t.Errorf("used %d connections", n)
			}
		})
	}
}

func TestSSHFailures(t *testing.T) {
	host, options := plainSSH(t, "sh")
	host.Configure(t, "Host stranger\nHostKeyAlias unheard-of")
	wantFault(t, open(t, "stranger:ws", options), "host_key")
	wantFault(t, open(t, "no-such-user@"+host.Alias+":ws", options), "no_access")
	if err := host.Close(); err != nil {
		t.Fatal(err)
	}
	wantFault(t, open(t, host.Alias+":ws", options), "unreachable")
}
