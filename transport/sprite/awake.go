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
	"github.com/sow/sow/transport"
)

const (
	awakeLease     = "5m"
	awakeRenewal   = time.Minute
	releaseTimeout = 10 * time.Second
)

// KeepAwake stops a Sprite from sleeping until release is called. It holds a
// five-minute lease and renews it, so a program that dies lets go by itself.
// release reports the last renewal's failure, if it failed, and its own.
func (c *Client) KeepAwake(ctx context.Context, name string) (release func() error, err error) {
	task := "http://sprite/v1/tasks/sow-" + strings.ToLower(rand.Text())
	ask := func(ctx context.Context, arguments string) error {
		_, err := c.Run(ctx, name, "curl -qfsS --unix-socket /.sprite/api.sock "+arguments+" "+task, nil)
		if _, exited := errors.AsType[*transport.ExitError](err); exited {
			return fault.New(fault.Failed, "keep_awake_failed", "cannot change whether Sprite "+name+" stays awake",
				"install curl on the Sprite, or go without --keep-awake").Because(err)
		}
		return err
	}
	renew := fmt.Sprintf(`-X PUT -H 'Content-Type: application/json' -d '{"expire":%q}'`, awakeLease)
	if err := ask(ctx, renew); err != nil {
		return nil, err
	}
	held, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	var renewErr error
	renewing.Go(func() {
		for {
			select {
			case <-held.Done():
				return
			case <-time.After(awakeRenewal):
			}
			if err := ask(held, renew); held.Err() == nil {
				renewErr = err
			}
		}
	})
	return sync.OnceValue(func() error {
		stop()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		return errors.Join(renewErr, ask(ctx, "-X DELETE"))
	}), nil
}
