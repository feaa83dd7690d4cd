package sprite

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/wait"
)

const (
	// restoreMarker holds a random word from just before a restore, which no checkpoint can have.
	restoreMarker = Home + "/.sow-restoring"
	restorePoll   = 250 * time.Millisecond
	// restoreSilence is how long a restore's stream may be quiet before the disk is asked instead.
	restoreSilence = 5 * time.Second
)

// Restore replaces a Sprite's whole disk with a checkpoint, whoever owns it,
// which ends every command. It returns when the Sprite answers from the restored disk.
//
// The service restores in the background: its reply may come first, and may end
// with no verdict. So Restore marks the old disk, and waits until the mark is gone.
func (c *Client) Restore(ctx context.Context, name, id string) error {
	r := onCheckpoint(name, id, http.MethodPost, "restore")
	if r.invalid != nil {
		return r.invalid
	}
	r.path += "/restore"
	r.once = true
	mark := rand.Text()
	if _, err := c.Run(ctx, name, "cat >"+restoreMarker, []byte(mark)); err != nil {
		// A full or broken disk is a reason to restore. Then the service's word has to do.
		if _, err := c.follow(ctx, r, c.opts.RequestTimeout); err != nil {
			return err
		}
		_, err = c.Sessions(ctx, name)
		return err
	}
	stream, err := c.follow(ctx, r, restoreSilence)
	if err == nil || stream.undecided {
		err = c.awaitRestore(ctx, r, mark)
	}
	if err != nil {
		_, _ = c.Run(ctx, name, "rm -f "+restoreMarker, nil) // The next restore replaces one that stays.
	}
	return err
}

// awaitRestore asks the Sprite until it answers from a disk without the mark.
// Commands fail while it restarts.
func (c *Client) awaitRestore(ctx context.Context, r request, mark string) error {
	deadline := time.Now().Add(c.opts.WakeTimeout)
	for {
		found, err := c.Run(ctx, r.sprite, "[ ! -e "+restoreMarker+" ] || cat "+restoreMarker, nil)
		switch {
		case err == nil && string(found) != mark:
			return nil
		case fault.Is(err, CodeNotFound), fault.Is(err, CodeUnauthorized):
			return err
		case time.Now().After(deadline):
			return fault.Transient(CodeCheckpoint, "cannot "+r.action+": it has not happened within "+c.opts.WakeTimeout.String(),
				runAgain+" with a longer --wake-timeout").Because(err)
		}
		if wait.Sleep(ctx, restorePoll) != nil {
			return fault.From(ctx.Err())
		}
	}
}
