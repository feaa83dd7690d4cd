// Package bootstrap starts sow's agent on a remote, and installs it there on first use.
//
// One command does both. It names the agents that would do, and the caller's
// first bytes follow right behind. If one is there, launch.sh runs it, at no
// cost in round trips. Otherwise the script reports its platform and skips
// input up to the host's orders. Those come with the packed agent and the
// caller's bytes once more, all without waiting.
//
// If the channel proves to change bytes, the command is run again over text.
package bootstrap

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/remote/install"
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
	// RSH is the command behind the transport, if the user named one. What was learnt through another does not count.
	RSH string
	// Link is the id of the link that the caller will name. With it, the agent starts and loads its state a round trip early.
	Link string
	// Cache, if set, is where the remote may download the agent.
	Cache cache.Supplier
}

// maxAhead bounds the bytes sent before the agent is known to be there: if it
// is not, the remote's shell skips them one at a time.
const maxAhead = 256 << 10

// padding follows an upload, since the head -c of busybox, BSD and uutils reads
// past its count. The wire skips what is left, and sends again what a still larger buffer takes.
var padding = bytes.Repeat([]byte{'\n'}, 8<<10)

// Agent is a stream to the running agent, for a wire.Conn: as it starts, it may
// add bytes or lose some. One goroutine may read while another writes, and any
// may call the other methods.
type Agent struct {
	options   Options
	installer *install.Installer
	watchdog  *install.Watchdog
	caller    context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	channel   atomic.Pointer[channel]
	visit     atomic.Pointer[visit]

	writing  sync.Mutex
	ahead    []byte // the caller's bytes, kept until it is known who gets them
	open     signal // writes need no keeping
	reported signal // the platform is known
	started  signal // the agent runs, or startErr is set
	startErr error
}

// signal is a context that only tells whether something has happened. It may be raised more than once.
type signal struct {
	context.Context
	raise func()
}

func newSignal() signal {
	ctx, raise := context.WithCancel(context.Background())
	return signal{ctx, raise}
}

func (s signal) raised() bool { return s.Err() != nil }

// Start runs the agent through t. With o.Platform it returns at once, and a
// failure shows in Read and Write; without, it waits for the remote's first
// answer. ctx bounds the Agent's life.
func Start(ctx context.Context, t transport.Transport, o Options) (*Agent, error) {
	return start(ctx, t, o, &install.Installer{Finder: install.NewFinder(o.CacheDir), Cache: o.Cache})
}

func start(caller context.Context, t transport.Transport, o Options, installer *install.Installer) (*Agent, error) {
	last := parseVisit(o.Platform, o.RSH)
	o.Platform = last.platform
	installer.Platform, installer.RemoteState = last.platform, o.RemoteState
	ctx, cancel := context.WithCancel(install.With(caller, installer))
	a := &Agent{
		options: o, installer: installer, caller: caller, cancel: cancel,
		open: newSignal(), reported: newSignal(), started: newSignal(),
	}
	a.visit.Store(&last)
	a.watchdog = installer.Watchdog(a.hangUp)
	if err := a.connect(ctx, t, last.text || installer.Finder.Noted(a.textNote())); err != nil {
		cancel()
		return nil, err
	}
	a.workers.Go(func() {
		defer a.started.raise()
		if a.startErr = a.watchdog.Explain(a.launch(ctx, t)); a.startErr != nil {
			a.channel.Load().abort()
		}
	})
	if o.Platform != "" {
		return a, nil
	}
	a.workers.Go(installer.Prepare)
	if err := a.await(a.reported); err != nil {
		_ = a.Close()
		return nil, err
	}
	return a, nil
}

// connect starts the script, in place of any earlier run.
func (a *Agent) connect(ctx context.Context, t transport.Transport, text bool) error {
	c, err := dial(ctx, t, a.options, text)
	if err != nil {
		return err
	}
	a.watchdog.AwaitLogin(c.conn)
	a.writing.Lock()
	a.channel.Store(c)
	if a.options.Platform == "" && !text {
		// A terminal would act on bytes, so an untried channel gets none until the probe has come.
		a.writing.Unlock()
		return nil
	}
	a.sendAndUnlock(c, []byte(greeting), a.ahead)
	return nil
}

// sendAndUnlock writes in the background, since the remote may answer before it
// has read all. The caller's writes come next.
func (a *Agent) sendAndUnlock(c *channel, parts ...[]byte) {
	a.workers.Go(func() {
		defer a.writing.Unlock()
		for _, part := range parts {
			if _, err := bytes.NewReader(part).WriteTo(c.conn); err != nil {
				return // If the remote is gone, reading finds out why.
			}
		}
	})
}

func (a *Agent) hangUp() { _ = a.channel.Load().conn.Close() }

func (a *Agent) textNote() string { return a.options.Link + via(a.options.RSH) + overText }

// launch returns once the agent runs.
func (a *Agent) launch(ctx context.Context, t transport.Transport) error {
	c := a.channel.Load()
	r, err := c.reports.Next()
	if err == nil {
		err = c.checkProbe()
	}
	if fault.Is(err, install.CodeMangled) && r.Installed && a.options.Platform != "" {
		// The agent may have acted on what was sent ahead, so that must not be sent again.
		a.installer.Finder.Note(a.textNote())
		return err
	}
	if err == nil {
		err = a.answer(ctx, c, r)
	}
	if fault.Is(err, install.CodeMangled) && !c.text {
		c.abort()
		if err := a.connect(ctx, t, true); err != nil {
			return err
		}
		return a.launch(ctx, t)
	}
	if streamEnded(err) {
		return a.whyEnded(r.Platform != "")
	}
	return err
}

// answer acts on the script's report, and waits for the agent.
func (a *Agent) answer(ctx context.Context, c *channel, r install.Report) error {
	a.visit.Store(&visit{platform: r.Platform, text: c.text})
	if a.options.Platform == "" && !c.text {
		a.writing.Lock()
		a.sendAndUnlock(c, []byte(greeting))
	}
	if r.Installed {
		a.watchdog.AwaitAgent(0)
		a.open.raise()
		a.reported.raise()
		return c.awaitAgent()
	}
	a.watchdog.Pause() // The agent may have to be built.
	upload, err := a.installer.Upload(ctx, r)
	if err != nil {
		return err
	}
	unpack, err := a.installer.Download(ctx, upload, func(line string) (string, error) {
		a.watchdog.AwaitAgent(0)
		defer a.watchdog.Pause()
		a.writing.Lock()
		a.sendAndUnlock(c, install.Orders(c.token, line))
		return c.reports.Line()
	})
	if err != nil {
		return err
	}
	var packed, padded []byte
	if unpack == "" {
		unpack = upload.Unpack(fmt.Sprint("head -c ", len(upload.Data)), "head")
		packed, padded = upload.Data, padding
	}
	a.watchdog.AwaitAgent(len(upload.Data))
	a.writing.Lock()
	a.open.raise()
	a.sendAndUnlock(c, install.Orders(c.token, unpack), packed, padded, a.ahead)
	a.reported.raise()
	err = c.awaitAgent()
	if fault.Is(err, install.CodeUpload) {
		upload.Rejected()
	}
	return err
}

// await waits for s, or returns why the agent did not start.
func (a *Agent) await(s signal) error {
	select {
	case <-s.Done():
		return nil
	case <-a.started.Done():
		return a.startErr
	}
}

// Read reads the agent's output, once the agent runs.
func (a *Agent) Read(p []byte) (int, error) {
	<-a.started.Done()
	if a.startErr != nil {
		return 0, a.startErr
	}
	n, err := a.channel.Load().reports.In.Read(p)
	a.watchdog.Stop()
	return n, a.watchdog.Explain(err)
}

// Write writes the agent's input, and need not wait until the agent runs.
func (a *Agent) Write(p []byte) (int, error) {
	a.writing.Lock()
	if !a.started.raised() && len(a.ahead)+len(p) <= maxAhead {
		a.ahead = append(a.ahead, p...)
	} else if !a.open.raised() {
		a.writing.Unlock()
		if err := a.await(a.open); err != nil {
			return 0, err
		}
		a.writing.Lock()
	}
	c := a.channel.Load()
	n, err := c.conn.Write(p)
	a.writing.Unlock()
	if err == nil {
		return n, nil
	}
	<-a.started.Done()
	switch {
	case a.startErr != nil:
		return n, a.startErr
	case a.channel.Load() != c:
		return len(p), nil
	}
	return n, err
}

// Close releases the stream without waiting for the remote. An agent that has
// answered still gets all that was written.
func (a *Agent) Close() error {
	a.watchdog.Stop()
	a.hangUp()
	a.cancel()
	a.workers.Wait()
	return nil
}

// Platform returns the remote's platform, such as "linux/amd64", followed by what
// else the next Start should know. Until the remote has answered, that is what this one knew.
func (a *Agent) Platform() string { return a.visit.Load().format(a.options.RSH) }

// Uploaded returns how many bytes of agent were sent to install it, which is
// known once Read has returned.
func (a *Agent) Uploaded() int64 { return a.installer.Uploaded() }
