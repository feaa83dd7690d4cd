package durable

import (
	"context"
	"os"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
)

// Lock takes the lock that path stands for, against other processes and other
// callers in this one, and returns the function that gives it up. If it has to
// wait, it first calls waiting, which may be nil.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	const poll = 5 * time.Millisecond
	file, err := create(path, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	for {
		if unlock, err = rootfs.TryLock(file); unlock != nil {
			return unlock, nil
		} else if err != nil {
			_ = file.Close()
			return nil, err
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			_ = file.Close()
			return nil, ctx.Err()
		}
	}
}
