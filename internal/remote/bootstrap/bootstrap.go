// Package bootstrap starts sow's agent on a remote, and installs it there on first use.
//
// One command does both. The client sends a token and the hash of the agent
// that it expects, with the caller's first bytes right behind. If that agent
// is there, launch.sh runs it, at no cost in round trips. Otherwise the script
// reports its platform and skips input up to the token; the client then sends
// install.sh, the gzipped agent, and the caller's bytes once more, all without
// waiting. So an install costs one round trip.
package bootstrap

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/transport"
)

// Options configures Start.
type Options struct {
	// CacheDir keeps agents' hashes, compressed forms and builds between runs.
	CacheDir string
	// RemoteState is the remote's state directory: absolute, or relative to its
	// home, with or without ~/. Empty lets the remote choose.
	RemoteState string
	// Platform is what Agent.Platform returned last time, or empty. A wrong one costs only time.
	Platform string
	// Link is the id of the link that the caller will name. With it, the agent starts and loads its state a round trip early.
	Link string
	// Scan means that the caller will first ask for a scan, which that agent then starts too.
	Scan bool

	// patience replaces defaultPatience in tests.
	patience time.Duration
}

// maxAhead bounds the bytes sent before the agent is known to be there: if it
// is not, the remote's shell skips them one at a time.
const maxAhead = 256 << 10

// Agent is a stream to the running agent. One goroutine may read while another
// writes, and any may call the other methods.
type Agent struct {
	conn     transport.Conn
	reports  reportReader
	caller   context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	platform atomic.Pointer[string]
	uploaded atomic.Int64
	watchdog watchdog

	writing  sync.Mutex
	ahead    []byte        // the caller's bytes, kept until it is known who gets them
	open     chan struct{} // closed once writes need no keeping
	reported chan struct{} // closed once the platform is known
	started  chan struct{} // closed once the agent runs, or startErr is set
	startErr error
}

// Start runs the agent through t. With o.Platform it returns at once, and a
// failure shows in Read and Write; without, it waits for the remote's first
// answer. ctx bounds the Agent's life.
func Start(ctx context.Context, t transport.Transport, o Options) (*Agent, error) {
	return start(ctx, t, o, newFinder(o.CacheDir))
}

func start(caller context.Context, t transport.Transport, o Options, f finder) (*Agent, error) {
	ctx, cancel := context.WithCancel(caller)
	hash := ""
	if o.Link != "" && o.Platform != "" {
		if expected := f.ready(o.Platform); expected != nil {
			hash = expected.hash
		}
	}
	conn, err := t.Start(ctx, launchScript(o, hash))
	if err != nil {
		cancel()
		return nil, err
	}
	a := &Agent{
		conn: conn, caller: caller, cancel: cancel,
		reports: reportReader{in: bufio.NewReader(conn), token: rand.Text()},
		open:    make(chan struct{}), reported: make(chan struct{}), started: make(chan struct{}),
	}
	a.platform.Store(&o.Platform)
	a.watchdog.patience, a.watchdog.cut = cmp.Or(o.patience, defaultPatience), func() { _ = conn.Close() }
	a.writing.Lock() // greet unlocks it: the greeting goes first.
	a.workers.Go(func() {
		defer close(a.started)
		if a.startErr = a.watchdog.explain(a.launch(ctx, f)); a.startErr != nil {
			_ = conn.Close()
		}
	})
	if o.Platform == "" {
		select {
		case <-a.reported:
		case <-a.started:
			if a.startErr != nil {
				_ = a.Close()
				return nil, a.startErr
			}
		}
	}
	return a, nil
}

func (a *Agent) launch(ctx context.Context, f finder) error {
	guess := a.Platform()
	expected := a.greet(ctx, f, guess)
	if guess == "" {
		// A new remote most likely needs this agent: compress it while connecting.
		guess = "linux/" + runtime.GOARCH
		if expected = f.ready(guess); expected != nil {
			a.workers.Go(func() { _, _ = expected.gzipped(ctx) })
		}
	}
	r, err := a.nextReport()
	if err != nil {
		return err
	}
	platform, err := r.platform()
	if err != nil {
		return err
	}
	a.platform.Store(&platform)
	if r.running {
		a.watchdog.start(0)
		close(a.reported)
		close(a.open)
		return nil
	}
	if expected == nil || platform != guess {
		if expected, err = f.find(ctx, platform); err != nil {
			return err
		}
	}
	close(a.reported)
	return a.supply(ctx, r, expected)
}

// greet names the agent for platform to the script and returns it, if there is one.
func (a *Agent) greet(ctx context.Context, f finder, platform string) *program {
	defer a.writing.Unlock()
	var expected *program
	hash := "none"
	if platform != "" {
		// An error matters only if the remote confirms this platform, and recurs then.
		if expected, _ = f.find(ctx, platform); expected != nil {
			hash = expected.hash
		}
	}
	// If the remote is gone, reading finds out why.
	_, _ = fmt.Fprintf(a.conn, "%s %s\n", a.reports.token, hash)
	return expected
}

// supply has the script run b, and uploads b first unless r lists it.
func (a *Agent) supply(ctx context.Context, r report, b *program) error {
	orders, gzipped := runOrders(a.reports.token, b), []byte(nil)
	if !r.has(b) {
		var err error
		if gzipped, err = b.gzipped(ctx); err != nil {
			return err
		}
		orders = installOrders(a.reports.token, b, len(gzipped))
		a.uploaded.Store(int64(len(gzipped)))
	}
	a.watchdog.start(len(gzipped))
	// Sent aside, since the agent may answer before it has read all of this.
	a.workers.Go(func() {
		a.writing.Lock()
		defer a.writing.Unlock()
		defer close(a.open)
		for _, part := range [][]byte{orders, gzipped, a.ahead} {
			if len(part) == 0 {
				continue
			}
			if _, err := a.conn.Write(part); err != nil {
				return
			}
		}
	})
	r, err := a.nextReport()
	if fault.Is(err, codeUpload) {
		b.forget()
	}
	if err == nil && !r.running {
		return garbled()
	}
	return err
}

func (a *Agent) nextReport() (report, error) {
	r, err := a.reports.next()
	if streamEnded(err) {
		err = a.whyEnded(false)
	}
	return r, err
}

// Read reads the agent's output, once the agent runs.
func (a *Agent) Read(p []byte) (int, error) {
	<-a.started
	if a.startErr != nil {
		return 0, a.startErr
	}
	n, err := a.reports.in.Read(p)
	a.watchdog.stop()
	return n, a.watchdog.explain(err)
}

// Write writes the agent's input, and need not wait until the agent runs.
func (a *Agent) Write(p []byte) (int, error) {
	a.writing.Lock()
	if !isClosed(a.open) && len(a.ahead)+len(p) <= maxAhead {
		a.ahead = append(a.ahead, p...)
	} else if !isClosed(a.open) {
		a.writing.Unlock()
		if err := a.awaitOpen(); err != nil {
			return 0, err
		}
		a.writing.Lock()
	}
	n, err := a.conn.Write(p)
	a.writing.Unlock()
	if err != nil && isClosed(a.started) && a.startErr != nil {
		err = a.startErr
	}
	return n, err
}

func (a *Agent) awaitOpen() error {
	select {
	case <-a.open:
	case <-a.started:
		if a.startErr != nil {
			return a.startErr
		}
		<-a.open
	}
	return nil
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Close releases the stream without waiting for the remote. An agent that has
// answered still gets all that was written.
func (a *Agent) Close() error {
	a.watchdog.stop()
	err := a.conn.Close()
	a.cancel()
	a.workers.Wait()
	return err
}

// Platform returns the remote's platform, such as "linux/amd64". Until the
// remote has answered, it is Options.Platform.
func (a *Agent) Platform() string { return *a.platform.Load() }

// Uploaded returns how many bytes of agent were sent to install it, which is
// known once Read has returned.
func (a *Agent) Uploaded() int64 { return a.uploaded.Load() }

var _ io.ReadWriteCloser = (*Agent)(nil)
