package durable

import (
	"context"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lock takes the lock that path stands for, against other processes and other
// callers in this one, and returns the function that gives it up. If it has to
// wait, it first calls waiting, which may be nil.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	const poll = 5 * time.Millisecond
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if waiting != nil {
			waiting()
		}
		_, err = lock.TryLockContext(ctx, poll)
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}
