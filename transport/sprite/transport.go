package sprite

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/transport"
)

// MaxScript is the size of the longest script. Linux passes no argument over 128 KiB.
const MaxScript = 100 << 10

// launcher is the only command that the service is asked to run, with the
// client's tag as $0. It shields a script from three reported faults.
//
//   - Output that precedes the socket is lost, so the script arrives as the first
//     line of stdin. That also keeps it out of the URL.
//   - Stderr can arrive as stdout, so it is held back, and sent only on failure,
//     in one write that starts with the tag twice. A list of processes has it only once.
//   - A command that ends within 200 ms can lose its output and its exit, so the
//     launcher lasts longer than that.
const launcher = `exec 3>&1 4>&2 2>/dev/null
sleep 0.25 >/dev/null 3>&- 4>&- &
IFS= read -r sow_line || exit
sow_tail=$({ sh -c "$(printf %b "$sow_line")" 2>&1 >&3 3>&- 4>&-; printf :%d $?; } | tail -c 4000)
sow_code=${sow_tail##*:}
[ "$sow_code" = 0 ] || printf %s%s%s "$0" "$0" "${sow_tail%:*}" | tail -c 4096 >&4
wait
exit "$sow_code"`

const launcherShell = "sh"

// stderrMark is what the launcher puts before a failed script's stderr.
func (c *Client) stderrMark() string { return c.tag + c.tag }

var oneLine = strings.NewReplacer(`\`, `\\`, "\n", `\n`)

// Transport returns the transport to the named Sprite. Start wakes the Sprite.
//
// The service can silently drop stdout bytes past about 512 KiB, so bulk
// output needs checksums and retransmission on top. A script's output arrives
// at once, but its end of output and its exit come no sooner than 250 ms after
// the start: a caller that already has its answer should Close, not Wait.
func (c *Client) Transport(name string) transport.Transport { return spriteTransport{c, name} }

type spriteTransport struct {
	client *Client
	name   string
}

func (t spriteTransport) Start(ctx context.Context, script string) (transport.Conn, error) {
	if len(script) > MaxScript || strings.Contains(script, "\x00") {
		return nil, fault.New(fault.Usage, "bad_script",
			fmt.Sprintf("a remote command must be at most %d KiB long, with no NUL byte", MaxScript>>10),
			"put it in a file, and run that")
	}
	open := t.client.dial
	if t.client.cli != "" {
		open = t.client.execByCLI
	}
	conn, err := open(ctx, t.name, []string{launcherShell, "-c", launcher, t.client.tag})
	if err != nil {
		return nil, err
	}
	// If this fails the connection has ended, which Wait explains.
	_, _ = io.WriteString(conn, oneLine.Replace(script)+"\n")
	return conn, nil
}
