package bootstrap

import (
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

// watchdog cuts off a remote that falls silent after its login, which may take
// any time, and before the agent's first byte, from which on the wire keeps watch.
type watchdog struct {
	patience time.Duration
	cut      func()
	fired    atomic.Bool

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// start begins the wait, with time for an upload of the given size.
func (w *watchdog) start(upload int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer = time.AfterFunc(w.patience*time.Duration(1+upload/slowestUpload), func() {
			w.fired.Store(true)
			w.cut()
		})
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
}

// explain replaces an error that the watchdog caused.
func (w *watchdog) explain(err error) error {
	if err != nil && w.fired.Load() {
		return fault.Transient("stalled", "the connection made no progress while the agent was starting", "run the same command again to resume")
	}
	return err
}
