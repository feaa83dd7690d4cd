package bootstrap

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport"
)

const hostPlatform = install.HostPlatform

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// scriptAgent offers a shell script, padded to a size that takes many reads.
func scriptAgent(t *testing.T, script string) install.Finder {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(append([]byte(script+"\n"), noise(1, 536_633)...))
	must(t, errors.Join(err, w.Close()))
	return install.Finder{Embedded: map[string]install.Packed{hostPlatform: {Gzip: packed.Bytes()}}}
}

// echoAgent skips what is left of the padding, as the wire does.
func echoAgent(t *testing.T, version int) install.Finder {
	return scriptAgent(t, fmt.Sprintf("#!/bin/sh\n# %d\n", version)+
		`[ "$*" = agent ] && echo "$SOW_STATE_DIR"; while read -r l && [ "$l" != start ]; do :; done; exec cat`)
}

func open(t *testing.T, target transport.Target, o transport.Options) transport.Transport {
	t.Helper()
	tr, err := transport.New(target, o)
	must(t, err)
	return tr
}

// local returns this machine as a remote with an empty home.
func local(t *testing.T) (tr transport.Transport, state string) {
	home := filepath.Join(t.TempDir(), "it's $home")
	t.Setenv("HOME", home)
	t.Setenv("SOW_STATE_DIR", "")
	t.Setenv("XDG_STATE_HOME", "")
	return open(t, transport.Target{Kind: transport.Local}, transport.Options{}), home + "/.local/state/sow"
}

// wrapped runs scripts between two pieces of shell.
type wrapped struct {
	transport.Transport
	before, after string
}

func (w wrapped) Start(ctx context.Context, script string) (transport.Conn, error) {
	return w.Transport.Start(ctx, w.before+script+w.after)
}

type outcome struct {
	state, platform string
	uploaded        int64
}

// talk checks that the echo agent gets exactly what is written, from the first byte on.
func talk(ctx context.Context, tr transport.Transport, o Options, f install.Finder) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	a, err := start(ctx, tr, o, &install.Installer{Finder: f})
	if err != nil {
		return outcome{}, err
	}
	var writer errgroup.Group
	defer func() { _, _ = a.Close(), writer.Wait() }()
	sent := noise(2, 2*maxAhead)
	_, _ = a.Write(append([]byte("start\n"), sent[:5000]...))
	writer.Go(func() error {
		_, err := a.Write(sent[5000:])
		return err
	})
	in := bufio.NewReader(a)
	state, err := in.ReadString('\n')
	got := make([]byte, len(sent))
	if err == nil {
		_, err = io.ReadFull(in, got)
	}
	if err == nil && !bytes.Equal(got, sent) {
		err = fmt.Errorf("the agent in %s got other bytes than were written", state)
	}
	return outcome{strings.TrimSpace(state), a.Platform(), a.Uploaded()}, a.Explain(err)
}

func mustTalk(t *testing.T, tr transport.Transport, o Options, f install.Finder) outcome {
	t.Helper()
	v, err := talk(t.Context(), tr, o, f)
	must(t, err)
	return v
}

func wantFault(t *testing.T, tr transport.Transport, o Options, f install.Finder, code string) {
	t.Helper()
	for _, o.Platform = range []string{"", hostPlatform} {
		_, err := talk(t.Context(), tr, o, f)
		if !fault.Is(err, code) || len(err.Error()) > 2*install.MaxRemoteText {
			t.Errorf("with platform %q: got %.3000v, want a short %s", o.Platform, err, code)
		}
	}
}

func checkLifecycle(t *testing.T, tr transport.Transport, state string) {
	t.Helper()
	for i, step := range []struct {
		version  int
		platform string
		uploads  bool
	}{{1, "", true}, {1, hostPlatform, false}, {1, "", false}, {1, "plan9/386", false}, {2, hostPlatform, true}} {
		v := mustTalk(t, tr, Options{Platform: step.platform}, echoAgent(t, step.version))
		if v.state != state || v.platform != hostPlatform || (v.uploaded > 0) != step.uploads {
			t.Errorf("step %d, %+v: got %+v, want state in %s", i, step, v, state)
		}
	}
}

func TestLocal(t *testing.T) {
	tr, state := local(t)
	checkLifecycle(t, tr, state)
	if info, err := os.Stat(state); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("state directory: %v, %v", info, err)
	}
}

func TestSSH(t *testing.T) {
	for _, shell := range []string{"sh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			host := testenv.SSH(t, shell)
			host.OnPath(t)
			tr := open(t, transport.Target{Kind: transport.SSH, Host: host.Alias}, transport.Options{ControlDir: testenv.PublicDir(t)})
			checkLifecycle(t, tr, host.Home+"/.local/state/sow")
			wantFault(t, open(t, transport.Target{Kind: transport.SSH, User: "stranger", Host: host.Alias}, transport.Options{}),
				Options{}, echoAgent(t, 1), "no_access")
		})
	}
}

func TestBashAsSh(t *testing.T) {
	_, state := local(t)
	t.Setenv("LC_ALL", "C.UTF-8")
	testenv.Program(t, "sh", "exec "+testenv.Need(t, "bash")+` --posix "$@"`)
	rsh := testenv.Program(t, "rsh", `shift; exec "$@"`)
	checkLifecycle(t, open(t, transport.Target{Kind: transport.SSH, Host: "box"}, transport.Options{RSH: rsh}), state)
}

func TestBusybox(t *testing.T) {
	box := testenv.Podman(t, "--tmpfs", "/noexec:noexec", "--tmpfs", "/small:exec,size=128k", "--tmpfs", "/frozen:ro", "--tmpfs", "/dev/shm:exec")
	tr := open(t, transport.Target{Kind: transport.Podman, Host: box.Name}, transport.Options{})
	checkLifecycle(t, tr, "/root/.local/state/sow")
	agent := echoAgent(t, 1)
	for _, home := range []string{"/noexec", "/frozen"} {
		if v := mustTalk(t, wrapped{tr, "HOME=" + home + ";", ""}, Options{}, agent); v.state != "/tmp/sow-0" {
			t.Errorf("with home %s: state in %s", home, v.state)
		}
	}
	planted := wrapped{tr, "HOME=/frozen; mkdir -p /var/tmp; ln -s /root /var/tmp/sow-0; chown 1 /tmp/sow-0;", ""}
	if v := mustTalk(t, planted, Options{}, agent); v.state != "/dev/shm/sow-0" {
		t.Errorf("with a symlink and another user's directory in the way: state in %s", v.state)
	}
	wantFault(t, tr, Options{RemoteState: "/noexec"}, agent, "remote_state")
	wantFault(t, tr, Options{RemoteState: "/small"}, agent, "disk_full")
}

func TestStateDirectory(t *testing.T) {
	tr, _ := local(t)
	home, other := os.Getenv("HOME"), t.TempDir()
	check := func(remoteState, want string) {
		t.Helper()
		if v := mustTalk(t, tr, Options{RemoteState: remoteState}, echoAgent(t, 1)); filepath.Clean(v.state) != want {
			t.Errorf("state in %s, want %s", v.state, want)
		}
	}
	t.Setenv("XDG_STATE_HOME", other)
	check("", other+"/sow")
	t.Setenv("SOW_STATE_DIR", other+"/env")
	check("", other+"/env")
	check(other+"/a 'b' $c", other+"/a 'b' $c")
	check("~/tilde", home+"/tilde")
	check("-relative", home+"/-relative")
}

func TestNoisyLogin(t *testing.T) {
	tr, state := local(t)
	checkLifecycle(t, wrapped{tr, `exec 2>&1; echo Welcome; printf '%9000s' 'no newline';`, ""}, state)
}

func agentFiles(t *testing.T, tr transport.Transport, state string, want int) {
	t.Helper()
	// Pruning runs beside the agent, and ends soon after it starts.
	out, err := transport.Output(t.Context(), tr, fmt.Sprintf(
		`read -r d; i=0; until [ $(ls -A "$d" | wc -l) = %d ]; do [ $((i += 1)) = 100 ] && { ls -A "$d"; exit 1; }; sleep 0.1; done`, want),
		strings.NewReader(state+"/agents\n"))
	if err != nil {
		t.Errorf("want %d files, got: %s", want, out)
	}
}

func TestConcurrentInstallsAndPruning(t *testing.T) {
	tr, state := local(t)
	agent := echoAgent(t, 0)
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			_, err := talk(t.Context(), tr, Options{}, agent)
			return err
		})
	}
	must(t, group.Wait())
	agentFiles(t, tr, state, 1)
	for version := range 6 {
		mustTalk(t, tr, Options{}, echoAgent(t, version))
	}
	agentFiles(t, tr, state, 4)
}

func TestDamagedUploadIsNotKept(t *testing.T) {
	tr, state := local(t)
	corrupt := echoAgent(t, 1)
	corrupt.Embedded[hostPlatform].Gzip[100_000] ^= 1
	wantFault(t, tr, Options{}, corrupt, install.CodeUpload)
	cut := wrapped{tr, "dd bs=1 count=30000 2>/dev/null | {\n", "\n}"}
	wantFault(t, cut, Options{}, echoAgent(t, 1), install.CodeUpload)
	agentFiles(t, tr, state, 0)
}

func TestFailuresAreExplained(t *testing.T) {
	tr, _ := local(t)
	agent := echoAgent(t, 1)
	for code, before := range map[string]string{
		"remote_refused":       "echo This account is not available.; exit 1",
		"no_shell":             "echo sh: not found >&2; exit 127",
		"connection_lost":      "exit 255",
		"remote_garbled":       "exec yes",
		"unsupported_platform": "uname() { echo Plan9 386; }",
		"remote_tool_missing":  "command() { false; }",
	} {
		t.Run(code, func(t *testing.T) { wantFault(t, wrapped{tr, before + "\n", ""}, Options{}, agent, code) })
	}
	wantFault(t, tr, Options{RemoteState: "/dev/null/state"}, agent, "remote_state")
	wantFault(t, tr, Options{}, install.Finder{}, "no_agent")
	wantFault(t, tr, Options{}, scriptAgent(t, "#!/no/such/loader"), "agent_cannot_run")
	wantFault(t, tr, Options{}, scriptAgent(t, "#!/bin/sh\nkill -9 $$"), "agent_killed")
	wantFault(t, tr, Options{}, scriptAgent(t, "#!/bin/sh\nprintf '%9000s' panic | tr ' ' x >&2; exit 2"), "connection_lost")
}

func TestKnownPlatformWaitsForNothing(t *testing.T) {
	tr, _ := local(t)
	silent := wrapped{tr, "cat >/dev/null; exit\n", ""}
	a, err := start(t.Context(), silent, Options{Platform: hostPlatform}, &install.Installer{Finder: echoAgent(t, 1)})
	must(t, err)
	_, err = a.Write([]byte("hello"))
	must(t, err)
	must(t, a.Close())
	if _, err := a.Read(make([]byte, 1)); err == nil {
		t.Error("Read succeeded after Close")
	}
}

func TestASilentRemoteIsCutOff(t *testing.T) {
	tr, _ := local(t)
	for _, c := range []struct{ before, code string }{
		{"cat >/dev/null; exit\n", "no_answer"},
		{"head() { cat >/dev/null; }\n", "stalled"},
		{"", "stalled"},
	} {
		installer := &install.Installer{Finder: scriptAgent(t, "#!/bin/sh\ncat >/dev/null; exit"), Patience: 50 * time.Millisecond}
		a, err := start(t.Context(), prompting{wrapped{tr, c.before, ""}, c.code != "no_answer"}, Options{}, installer)
		if err == nil {
			_, err = a.Read(make([]byte, 1))
			_ = a.Close()
		}
		if !fault.Is(err, c.code) {
			t.Errorf("after %q: got %v, want %s", c.before, err, c.code)
		}
	}
}

// prompting says, as ssh does, whether a login may take any time.
type prompting struct {
	transport.Transport
	untimed bool
}

type promptingConn struct {
	transport.Conn
	untimed bool
}

func (p prompting) Start(ctx context.Context, script string) (transport.Conn, error) {
	conn, err := p.Transport.Start(ctx, script)
	return promptingConn{conn, p.untimed}, err
}

func (c promptingConn) Untimed() bool { return c.untimed }
