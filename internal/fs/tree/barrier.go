package tree

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// barrier tells when no event is still on its way. It makes a cookie file in a
// directory of sow's own, and waits for that file's event. The system queues the
// events of all watched directories together, so the earlier ones have arrived by then.
type barrier struct {
	dir string
	// usable starts to watch the directory, and reports whether that could be done.
	usable func() bool
	// prefix starts the names of this barrier's cookies, since other processes share the directory.
	prefix  string
	cookies int
	seen    chan string
}

func newBarrier(dir string, events *fsnotify.Watcher) *barrier {
	b := &barrier{dir: dir, prefix: filepath.Join(dir, rand.Text()), seen: make(chan string, 8)}
	b.usable = sync.OnceValue(func() bool { return os.MkdirAll(dir, 0o700) == nil && events.Add(dir) == nil })
	return b
}

// takes reports whether an event is about the barrier's directory, and not about the workspace.
func (b *barrier) takes(event fsnotify.Event) bool {
	if event.Has(fsnotify.Create) && strings.HasPrefix(event.Name, b.prefix) {
		select {
		case b.seen <- event.Name:
		default:
		}
	}
	return filepath.Dir(event.Name) == b.dir
}

// pass reports whether all events so far have arrived. It gives up after a while, as when the queue has overflowed.
func (b *barrier) pass(ctx context.Context) bool {
	const longest = 500 * time.Millisecond
	b.cookies++
	cookie := b.prefix + strconv.Itoa(b.cookies)
	if !b.usable() || os.WriteFile(cookie, nil, 0o600) != nil {
		return false
	}
	defer func() { _ = os.Remove(cookie) }()
	for expired := time.After(longest); ; {
		select {
		case name := <-b.seen:
			if name == cookie {
				return true
			}
		case <-expired:
			return false
		case <-ctx.Done():
			return false
		}
	}
}
