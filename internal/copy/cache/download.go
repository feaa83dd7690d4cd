package cache

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a download may wait for data. Each byte earns back the time that it takes at slowestRate.
	patience = 8 * time.Second
	// slowestRate is in bytes a second, for each of several downloads.
	slowestRate = 128 << 10
)

// Downloader fetches objects with curl or GNU wget, which keeps TLS out of the agent.
// After a hopeless outcome it starts no more. It is safe for concurrent use.
type Downloader struct{ gaveUp atomic.Bool }

// client is a program that reads a URL from its input, and prints what is there.
type client struct {
	args          []string
	before, after string
	// refused are its exit codes for an HTTP error.
	refused [2]int
}

// Neither reads its user's settings, which might log the URL, or follows a redirect.
var clients = []client{
	{args: []string{"curl", "-q", "-gfs", "--proto", "=http,https", "-K", "-"},
		before: `url = "`, after: "\"\n", refused: [2]int{22, 22}},
	{args: []string{"wget", "--no-config", "--no-hsts", "--max-redirect=0", "-q", "-t", "1", "-O", "-", "-i", "-"},
		after: "\n", refused: [2]int{6, 8}},
}

// Get gives use the object, which must verify it.
func (d *Downloader) Get(ctx context.Context, t Ticket, use func(io.Reader) error) Outcome {
	if t.URL == "" || d.gaveUp.Load() {
		return Unused
	}
	outcome := NoTool
	for _, c := range clients {
		if _, err := exec.LookPath(c.args[0]); err == nil {
			outcome = c.get(ctx, t, use)
			break
		}
	}
	if outcome.Hopeless() {
		d.gaveUp.Store(true)
	}
	return outcome
}

func (c client) get(ctx context.Context, t Ticket, use func(io.Reader) error) Outcome {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	output, printed, err := os.Pipe()
	if err != nil {
		return Unused
	}
	defer func() { _ = output.Close() }()
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(c.before+t.URL+c.after), printed
	err = cmd.Start()
	_ = printed.Close()
	if err != nil {
		return NoTool
	}
	body := &paced{pipe: output, credit: patience}
	failure := use(io.LimitReader(body, t.Limit))
	if !errors.Is(body.err, io.EOF) {
		stop()
	}
	_ = cmd.Wait()
	// Busybox's wget, which takes a URL only as an argument, exits 1 for options that it lacks.
	const badUsage = 2
	switch exit := cmd.ProcessState.ExitCode(); {
	case failure == nil:
		return Fetched
	case errors.Is(body.err, os.ErrDeadlineExceeded):
		return Slow
	case body.err == nil || exit == 0:
		return Damaged
	case exit == c.refused[0] || exit == c.refused[1]:
		return Refused
	case exit > 0 && exit <= badUsage:
		return NoTool
	}
	return Unreachable
}

// paced reads a pipe, and fails once it has waited too long for too little.
type paced struct {
	pipe   *os.File
	credit time.Duration
	err    error
}

func (p *paced) Read(buf []byte) (n int, _ error) {
	if p.err != nil {
		return 0, p.err
	}
	start := time.Now()
	if p.err = p.pipe.SetReadDeadline(start.Add(p.credit)); p.err == nil {
		n, p.err = p.pipe.Read(buf)
	}
	p.credit = min(patience, p.credit-time.Since(start)+time.Duration(n)*time.Second/slowestRate)
	return n, p.err
}
