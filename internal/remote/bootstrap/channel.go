package bootstrap

import (
	"context"
	_ "embed" // for the script
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/transport"
)

//go:embed launch.sh
var launchSource string

const (
	// probe follows the script's first report. It is changed by a terminal and by
	// a text decoder, and its end is held back by a channel that carries whole lines.
	probe = "\xff\x00\r\n\x80."
	// greeting does the same for the host's direction, in a line that a shell can read.
	greeting = "\xff\r\x80.\n"
	// probePatience is how long the probe may lag behind the report.
	probePatience = 3 * time.Second
)

// channel is one run of the launch script.
type channel struct {
	conn    transport.Conn
	reports *install.Reports
	token   string
	cancel  context.CancelFunc
	// text means that the caller's transport is wrapped, to carry only text.
	text bool
}

func dial(ctx context.Context, t transport.Transport, o Options, text bool) (*channel, error) {
	if text {
		t = transport.NewText(t)
	}
	token := install.NewToken()
	ctx, cancel := context.WithCancel(ctx)
	conn, err := t.Start(ctx, install.From(ctx).Locate(token)+
		"SOW_LINK="+quote.Shell(o.Link)+"\n"+install.Compact(launchSource, "\n"))
	if err != nil {
		cancel()
		return nil, err
	}
	return &channel{conn: conn, reports: install.NewReports(conn, token), token: token, cancel: cancel, text: text}, nil
}

// abort ends a run that has failed. Closing is not enough: the script waits for the end of its input, which a terminal does not pass on.
func (c *channel) abort() {
	c.cancel()
	_ = c.conn.Close()
}

// checkProbe reads the probe, and fails unless it arrives as it was printed.
func (c *channel) checkProbe() error {
	var late atomic.Bool
	if !c.text {
		timer := time.AfterFunc(probePatience, func() {
			late.Store(true)
			c.abort()
		})
		defer timer.Stop()
	}
	for _, want := range []byte(probe) {
		got, err := c.reports.In.ReadByte()
		if late.Load() || err == nil && got != want {
			return install.Mangled()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitAgent waits for the script's last word, after which the output is the agent's.
func (c *channel) awaitAgent() error {
	said, err := c.reports.Line()
	if err == nil && said != "ok" {
		return install.Garbled()
	}
	return err
}
