package sprite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/transport"
)

const (
	awakeLease     = "5m"
	awakeRenewal   = time.Minute
	releaseTimeout = 10 * time.Second
	// exitNotFound is the shell's status for a program that is not installed.
	exitNotFound = 127
)

// KeepAwake stops a Sprite from sleeping until release is called. It holds a
// five-minute lease and renews it, so a program that dies lets go by itself.
// release reports the last renewal's failure, if it failed, and its own.
func (c *Client) KeepAwake(ctx context.Context, name string) (release func() error, err error) {
	task := "http://sprite/v1/tasks/sow-" + strings.ToLower(rand.Text())
	// ask makes a request of the Sprite's own API. An HTTP status other than success or also is a failure.
	ask := func(ctx context.Context, arguments, also string) error {
		status, err := c.Run(ctx, name, "curl -qsS -o /dev/null -w '%{http_code}' --unix-socket /.sprite/api.sock "+arguments+" "+task, nil)
		failed := fault.New(fault.Failed, "keep_awake_failed", "cannot change whether Sprite "+name+" stays awake",
			runAgain+", or go without --keep-awake")
		if exit, exited := errors.AsType[*transport.ExitError](err); exited {
			if exit.Code == exitNotFound {
				failed.Next = "install curl on the Sprite, or go without --keep-awake"
			}
			return failed.Because(err)
		}
		if err == nil && !strings.HasPrefix(string(status), "2") && string(status) != also {
			return failed.Because(fmt.Errorf("HTTP %.3s", status))
		}
		return err
	}
	renew := func(ctx context.Context) error {
		return ask(ctx, fmt.Sprintf(`-X PUT -H 'Content-Type: application/json' -d '{"expire":%q}'`, awakeLease), "200")
	}
	if err := renew(ctx); err != nil {
		return nil, err
	}
	held, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	var renewErr error
	renewing.Go(func() {
		for wait.Sleep(held, awakeRenewal) == nil {
			if err := renew(held); held.Err() == nil {
				renewErr = err
			}
		}
	})
	return sync.OnceValue(func() error {
		stop()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		// A lease that has run out, or that a restart ended, is not found.
		return errors.Join(renewErr, ask(ctx, "-X DELETE", "404"))
	}), nil
}
