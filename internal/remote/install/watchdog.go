package install

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

const (
	defaultPatience = 60 * time.Second
	// slowestUpload is in bytes per patience: 8 kB/s by default. Buffers hide an upload's real progress.
	slowestUpload = 480_000
)

// Untimed is implemented by a connection whose first answer may take any
// time: it may prompt the user, or it keeps its own watch.
type Untimed interface{ Untimed() bool }

// Watchdog cuts off a remote that is silent before the agent's first byte,
// from which on the wire keeps watch.
type Watchdog struct {
	patience time.Duration
	cut      func()

	// fired is why it cut the remote off.
	fired atomic.Pointer[error]

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// Watchdog returns one that calls cut, and is not yet waiting for anything.
func (i *Installer) Watchdog(cut func()) *Watchdog {
	return &Watchdog{patience: cmp.Or(i.Patience, defaultPatience), cut: cut}
}

// AwaitLogin waits for the first answer on conn.
func (w *Watchdog) AwaitLogin(conn any) {
	if c, ok := conn.(Untimed); ok && c.Untimed() {
		w.Pause()
		return
	}
	w.await(2*w.patience, fault.Transient("no_answer", "the remote did not answer",
		"check that it is up, and that the command that reaches it passes output on as it comes"))
}

// AwaitAgent waits for the agent to start, with time for an upload of the given size.
func (w *Watchdog) AwaitAgent(upload int) {
	w.await(w.patience*time.Duration(1+upload/slowestUpload), fault.Transient("stalled",
		"the connection made no progress while the agent was starting",
		"run the same command again; if it recurs, check that the command that reaches the remote passes input on as it comes"))
}

func (w *Watchdog) await(limit time.Duration, err error) {
	w.Pause()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.timer = time.AfterFunc(limit, func() {
		w.fired.Store(&err)
		w.cut()
	})
}

// Pause ends the current wait.
func (w *Watchdog) Pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
}

// Stop ends the watch for good.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	w.stopped = true
	w.mu.Unlock()
	w.Pause()
}

// Explain replaces an error that the watchdog caused.
func (w *Watchdog) Explain(err error) error {
	if fired := w.fired.Load(); err != nil && fired != nil {
		return *fired
	}
	return err
}
