package sprite_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/coder/websocket"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/transport/sprite"
	"github.com/sow/sow/transport/transporttest"
)

// standIn is the two documented commands of the sprite CLI, logged in to a simulator.
const standIn = `#!/bin/sh
export STAND_IN_URL=%s STAND_IN_TOKEN=%s
[ "$PWD" = / ] || exit 64
case "$1 $2 $3 $4 $5" in
"api /"*" -- "*)
	path=$2; shift 3
	echo "Calling $path"
	printf 'header = "Authorization: Bearer %%s"\n' "$STAND_IN_TOKEN" >"$0.$$"
	exec curl -q --noproxy '*' -K "$0.$$" "$STAND_IN_URL/v1$path" "$@" ;;
"exec -s "*" --no-port-forward --")
	name=$3; shift 5
	exec %s "$name" "$@" ;;
esac
exit 64
`

func TestMain(m *testing.M) {
	if base := os.Getenv("STAND_IN_URL"); base != "" {
		code, err := standInExec(base+"/v1/sprites/"+os.Args[1]+"/exec", os.Args[2:])
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(code)
	}
	if os.Getenv("ECHO_MESSAGE") != "" {
		if err := echoMessage(); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

func standInExec(address string, argv []string) (int, error) {
	ctx := context.Background()
	ws, _, err := websocket.Dial(ctx, address+"?"+url.Values{"cmd": argv, "stdin": {"true"}}.Encode(),
		&websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + os.Getenv("STAND_IN_TOKEN")}}})
	if err != nil {
		return 1, err
	}
	ws.SetReadLimit(-1)
	go func() {
		for message := make([]byte, 32<<10); ; {
			n, err := os.Stdin.Read(message[1:])
			if err != nil {
				_ = ws.Write(ctx, websocket.MessageBinary, []byte{4})
				return
			}
			_ = ws.Write(ctx, websocket.MessageBinary, message[:1+n])
		}
	}()
	for {
		kind, message, err := ws.Read(ctx)
		switch {
		case err != nil:
			return 1, err
		case kind == websocket.MessageText:
		case message[0] == 3:
			return int(message[1]), nil
		default:
			_, _ = map[byte]*os.File{1: os.Stdout, 2: os.Stderr}[message[0]].Write(message[1:])
		}
	}
}

func clientOf(t *testing.T, script string) *sprite.Client {
	path := filepath.Join(t.TempDir(), "the sprite")
	must(t, os.WriteFile(path, []byte(script), 0o755))
	client, err := sprite.New(sprite.Options{CLI: path, Getenv: env()})
	must(t, err)
	return client
}

func cliClient(t *testing.T, sim simtest.Sim) *sprite.Client {
	testenv.Need(t, "curl")
	self, err := os.Executable()
	must(t, err)
	return clientOf(t, fmt.Sprintf(standIn, sim.URL, sim.Token, quote.Shell(self)))
}

// These tests write their program before they go parallel: another test's fork could hold it open.

func TestCLILifecycle(t *testing.T) {
	sim := simtest.Start(t, streamFaults|spritesim.OpenRestoreStream|spritesim.SlowWake)
	client := cliClient(t, sim)
	t.Parallel()
	lifecycle(t, sim, client)
}

func TestCLIConformance(t *testing.T) {
	client := cliClient(t, simtest.Start(t, spritesim.LateAttach|spritesim.LostShortExec, box))
	t.Parallel()
	transporttest.Run(t, client.Transport(box))
}

func TestCLIKnowsItsOwnCommandInAListWithoutArguments(t *testing.T) {
	sim := simtest.Start(t, spritesim.OddLists, box)
	client := cliClient(t, sim)
	t.Parallel()
	started(t, client, "cat")
	started(t, sim.Client, "cat")
	if list, err := client.Sessions(t.Context(), box); err != nil || len(list) != 2 || list[0].Own == list[1].Own {
		t.Errorf("got %+v and %v", list, err)
	}
}

func TestCLIIsFoundOrExplained(t *testing.T) {
	_, err := clientOf(t, "#!/bin/sh\necho not logged in >&2; exit 1").Get(t.Context(), box)
	wantCode(t, err, sprite.CodeCLI)
	_, err = sprite.New(sprite.Options{CLI: "bin/sprite", Getenv: env()})
	wantCode(t, err, "bad_provider_cli")

	t.Setenv("PATH", t.TempDir())
	_, err = sprite.New(sprite.Options{Getenv: env()})
	wantCode(t, err, sprite.CodeNoCredentials)
	path := testenv.Program(t, "sprite", "exit 1")
	if client, err := sprite.New(sprite.Options{Getenv: env()}); err != nil || client.CLI() != path {
		t.Errorf("got %v, want a client of %s", err, path)
	}
}
