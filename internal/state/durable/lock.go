package durable

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/sow/sow/internal/base/wait"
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
		}
		if err == nil && waiting != nil {
			waiting()
			waiting = nil
		}
		if err != nil || wait.Sleep(ctx, poll) != nil {
			_ = file.Close()
			return nil, cmp.Or(err, ctx.Err())
		}
	}
}
