package sprite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

// Checkpoint is a saved state of a Sprite's disk.
type Checkpoint struct {
	ID      string    `json:"id"`
	Created time.Time `json:"create_time"`
	Comment string    `json:"comment"`
}

var (
	validCheckpointID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	announcedID       = regexp.MustCompile(`^\s*ID:\s*(\S+)`)
)

// Checkpoints lists a Sprite's checkpoints, oldest first, without the automatic ones.
func (c *Client) Checkpoints(ctx context.Context, name string) ([]Checkpoint, error) {
	r, err := on(name, http.MethodGet, "/checkpoints", "list the checkpoints of")
	if err != nil {
		return nil, err
	}
	list, err := fetch[[]Checkpoint](ctx, c, r)
	list = slices.DeleteFunc(list, func(cp Checkpoint) bool { return cp.ID == "Current" })
	slices.SortStableFunc(list, func(a, b Checkpoint) int { return a.Created.Compare(b.Created) })
	return list, err
}

// CreateCheckpoint saves a Sprite's disk, and returns the checkpoint as the
// service then lists it. After an error the checkpoint may exist all the same.
func (c *Client) CreateCheckpoint(ctx context.Context, name, comment string) (Checkpoint, error) {
	r, err := on(name, http.MethodPost, "/checkpoint", "checkpoint")
	if err != nil {
		return Checkpoint{}, err
	}
	r.once = true
	id, err := c.follow(ctx, withBody(r, map[string]string{"comment": comment}))
	if err != nil {
		return Checkpoint{}, err
	}
	list, err := c.Checkpoints(ctx, name)
	if err != nil {
		return Checkpoint{}, err
	}
	for _, cp := range slices.Backward(list) {
		if cp.ID == id || id == "" && cp.Comment == comment {
			return cp, nil
		}
	}
	return Checkpoint{}, badReply(r, errors.New("the new checkpoint is not listed"))
}

// DeleteCheckpoint deletes a checkpoint. The active one is CodeConflict.
func (c *Client) DeleteCheckpoint(ctx context.Context, name, id string) error {
	r, err := onCheckpoint(name, id, http.MethodDelete, "delete")
	if err != nil {
		return err
	}
	return c.send(ctx, r)
}

// Restore replaces a Sprite's whole disk with a checkpoint, whoever owns it,
// which ends every command. It returns when the Sprite answers again.
func (c *Client) Restore(ctx context.Context, name, id string) error {
	r, err := onCheckpoint(name, id, http.MethodPost, "restore")
	if err != nil {
		return err
	}
	r.path += "/restore"
	r.once = true
	if _, err := c.follow(ctx, r); err != nil {
		return err
	}
	_, err = c.Sessions(ctx, name)
	return err
}

func onCheckpoint(name, id, method, verb string) (request, error) {
	if len(id) > 128 || !validCheckpointID.MatchString(id) {
		return request{}, fault.New(fault.Usage, "bad_checkpoint_id", fmt.Sprintf("%.80q is not a checkpoint id", id),
			"use an id from `sow checkpoint list`, such as v3")
	}
	return on(name, method, "/checkpoints/"+id, verb+" checkpoint "+id+" of")
}

// follow reads a progress stream up to its verdict, not to its end, which may
// never come. It returns the checkpoint id that the stream announced, if any.
func (c *Client) follow(ctx context.Context, r request) (id string, err error) {
	failed := func(why string) error {
		return fault.Transient(CodeCheckpoint, "cannot "+r.action+": "+why, "look at `sow checkpoint list`, then "+runAgain)
	}
	err = c.call(ctx, r, func(body io.Reader, progress func()) error {
		for events := json.NewDecoder(body); ; progress() {
			var event struct {
				Type, Error string
				Data        json.RawMessage
			}
			if err := events.Decode(&event); err != nil {
				return failed("the service stopped reporting before it had finished")
			}
			var text string
			_ = json.Unmarshal(event.Data, &text) // Only text matters.
			switch event.Type {
			case "complete":
				return nil
			case "error":
				return failed(c.excerpt(cmp.Or(event.Error, text)))
			}
			if match := announcedID.FindStringSubmatch(text); match != nil {
				id = match[1]
			}
		}
	})
	return id, err
}
