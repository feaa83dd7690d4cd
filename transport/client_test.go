package transport_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/transporttest"
)

func open(t *testing.T, target string, o transport.Options) transport.Transport {
	t.Helper()
	parsed, err := transport.ParseTarget(target)
	if err != nil {
		t.Fatal(err)
	}
	tr, err := transport.New(parsed, o)
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func output(t *testing.T, tr transport.Transport, script string) string {
	t.Helper()
	out, err := transport.Output(t.Context(), tr, script, nil)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

func wantFault(t *testing.T, tr transport.Transport, code string) {
	t.Helper()
	_, err := transport.Output(t.Context(), tr, "true", nil)
	if !fault.Is(err, code) || fault.From(err).Next == "" {
		t.Errorf("got %v, want %s with a next step", err, code)
	}
}

func TestLocal(t *testing.T) {
	transporttest.Run(t, open(t, "/ws", transport.Options{}))
}

func TestRSHWrappers(t *testing.T) {
	for name, run := range map[string]string{
		"joined":  `exec sh -c "$*"`,
		"argv":    `exec "$@"`,
		"bash":    `shift; exec bash "$@"`,
		"busybox": `shift; exec busybox sh "$@"`,
	} {
		t.Run(name, func(t *testing.T) {
			if name == "bash" || name == "busybox" {
				testenv.Need(t, name)
			}
			testenv.Program(t, "wrapper", `[ "$1|$2" = "two words|me@box" ] || exit 99; shift 2; `+run)
			transporttest.Run(t, open(t, "me@box:ws", transport.Options{RSH: `wrapper 'two words'`}))
		})
	}
}

func TestBadRSH(t *testing.T) {
	for rsh, target := range map[string]transport.Target{
		"ssh 'open": {Kind: transport.SSH, Host: "box"},
		"  ":        {Kind: transport.SSH, Host: "box"},
		"ssh":       {Kind: transport.SSH, Host: "box", Port: 2222},
		"ssh -v":    {Kind: transport.Docker, Host: "box"},
	} {
		if _, err := transport.New(target, transport.Options{RSH: rsh}); !fault.Is(err, "bad_rsh") {
			t.Errorf("%q for %+v: got %v", rsh, target, err)
		}
	}
}

func TestNewChecksHandMadeTargets(t *testing.T) {
	if _, err := transport.New(transport.Target{Kind: transport.SSH, Host: "-v"}, transport.Options{}); !fault.Is(err, "bad_target") {
		t.Errorf("got %v", err)
	}
}

func TestContainerClients(t *testing.T) {
	for _, c := range []struct{ program, target, argv string }{
		{"docker", "docker://box/ws", "exec -i box"},
		{"docker", "docker://dev@box/ws", "exec -i --user dev box"},
		{"kubectl", "k8s://pod/ws", "exec -i pod --"},
		{"kubectl", "k8s://team:pod/ws", "exec -i --namespace team pod --"},
	} {
		t.Run(c.argv, func(t *testing.T) {
			testenv.Program(t, c.program, `for want in `+c.argv+`; do [ "$1" = "$want" ] || exit 99; shift; done; exec "$@"`)
			transporttest.Run(t, open(t, c.target, transport.Options{}))
		})
	}
}

func TestPodman(t *testing.T) {
	box := testenv.Podman(t)
	tr := open(t, "podman://"+box.Name+"/ws", transport.Options{})
	transporttest.Run(t, tr)
	wantFault(t, open(t, "podman://"+box.Name+"-absent/ws", transport.Options{}), "no_container")
	if err := os.Remove(filepath.Join(box.Root, "bin", "sh")); err != nil {
		t.Fatal(err)
	}
	wantFault(t, tr, "no_shell")
}

func TestClientFailures(t *testing.T) {
	for _, c := range []struct {
		program, target, stderr string
		status                  int
		code                    string
	}{
		{"ssh", "box:ws", "ssh: Could not resolve hostname box: Name or service not known", 255, "unknown_host"},
		{"docker", "docker://box/ws", "Error response from daemon: No such container: box", 1, "no_container"},
		{"docker", "docker://box/ws", "Error response from daemon: container 4f is not running", 1, "not_running"},
		{"kubectl", "k8s://box/ws", `Error from server (NotFound): pods "box" not found`, 1, "no_container"},
		{"kubectl", "k8s://box/ws", `Error from server (Forbidden): pods "box" is forbidden`, 1, "no_access"},
	} {
		testenv.Program(t, c.program, fmt.Sprintf("echo %s >&2; exit %d", quote.Shell(c.stderr), c.status))
		wantFault(t, open(t, c.target, transport.Options{}), c.code)
	}
	t.Setenv("PATH", t.TempDir())
	wantFault(t, open(t, "box:ws", transport.Options{}), "missing_program")
}

func TestOutputLimits(t *testing.T) {
	tr := open(t, "/ws", transport.Options{})
	if _, err := transport.Output(t.Context(), tr, "cat /dev/zero", nil); !fault.Is(err, "output_too_large") {
		t.Errorf("endless output: got %v", err)
	}
	broken := errors.New("broken input")
	stdin := io.MultiReader(strings.NewReader("part"), iotest.ErrReader(broken))
	if _, err := transport.Output(t.Context(), tr, "cat", stdin); !errors.Is(err, broken) {
		t.Errorf("failing input: got %v", err)
	}
}
