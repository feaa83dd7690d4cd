package sprite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

// Checkpoint is a saved state of a Sprite's disk.
type Checkpoint struct {
	ID      string    `json:"id"`
	Created time.Time `json:"create_time"`
	Comment string    `json:"comment"`
	// Auto means that the service took it by itself, and will prune it.
	Auto bool `json:"is_auto,omitempty"`
}

var (
	validCheckpointID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	announcedID       = regexp.MustCompile(`^\s*ID:\s*(\S+)`)
)

// Checkpoints lists a Sprite's checkpoints, oldest first, without the automatic ones.
func (c *Client) Checkpoints(ctx context.Context, name string) ([]Checkpoint, error) {
	list, err := c.AllCheckpoints(ctx, name)
	return slices.DeleteFunc(list, func(cp Checkpoint) bool { return cp.Auto }), err
}

// AllCheckpoints is Checkpoints, preceded by those that the service took by itself.
func (c *Client) AllCheckpoints(ctx context.Context, name string) ([]Checkpoint, error) {
	r := on(name, http.MethodGet, "/checkpoints", "list the checkpoints of")
	r.query = url.Values{"includeAuto": {"true"}}
	list, err := fetch[[]Checkpoint](ctx, c, r)
	list = slices.DeleteFunc(list, func(cp Checkpoint) bool { return cp.ID == "Current" })
	for i, cp := range list {
		list[i].Auto = cp.Auto || strings.HasPrefix(cp.ID, "auto-")
	}
	slices.SortStableFunc(list, func(a, b Checkpoint) int {
		return cmp.Or(cmp.Compare(a.version(), b.version()), a.Created.Compare(b.Created))
	})
	return list, err
}

// version is the number in an id such as v3, or -1. Ids count up, whereas the service's times do not.
func (cp Checkpoint) version() int {
	n, err := strconv.Atoi(strings.TrimPrefix(cp.ID, "v"))
	if err != nil {
		return -1
	}
	return n
}

// CreateCheckpoint saves a Sprite's disk, and returns the checkpoint as the
// service then lists it. After an error the checkpoint may exist all the same.
func (c *Client) CreateCheckpoint(ctx context.Context, name, comment string) (Checkpoint, error) {
	r := on(name, http.MethodPost, "/checkpoint", "checkpoint")
	r.once = true
	stream, err := c.follow(ctx, withBody(r, map[string]string{"comment": comment}), c.opts.RequestTimeout)
	if err != nil {
		return Checkpoint{}, err
	}
	list, err := c.Checkpoints(ctx, name)
	if err != nil {
		return Checkpoint{}, err
	}
	for _, cp := range slices.Backward(list) {
		if cp.ID == stream.id || stream.id == "" && cp.Comment == comment {
			return cp, nil
		}
	}
	return Checkpoint{}, badReply(r, errors.New("the new checkpoint is not listed"))
}

// DeleteCheckpoint deletes a checkpoint. The active one is CodeConflict.
func (c *Client) DeleteCheckpoint(ctx context.Context, name, id string) error {
	return c.send(ctx, onCheckpoint(name, id, http.MethodDelete, "delete"))
}

func onCheckpoint(name, id, method, verb string) request {
	r := on(name, method, "/checkpoints/"+id, verb+" checkpoint "+id+" of")
	if len(id) > 128 || !validCheckpointID.MatchString(id) {
		r.invalid = fault.New(fault.Usage, "bad_checkpoint_id", fmt.Sprintf("%.80q is not a checkpoint id", id),
			"use an id from `sow checkpoint list`, such as v3")
	}
	return r
}

// progressStream is what the reply to a checkpoint or a restore said.
type progressStream struct {
	// id is the checkpoint that it announced, if any.
	id string
	// undecided means that the service took the request on, and reported neither success nor failure.
	undecided bool
}

// follow reads a progress stream up to its verdict, not to its end, which may
// never come. It gives up on one that is quiet for longer than silence.
func (c *Client) follow(ctx context.Context, r request, silence time.Duration) (stream progressStream, err error) {
	failed := func(why string) error {
		return fault.Transient(CodeCheckpoint, "cannot "+r.action+": "+why, "look at `sow checkpoint list`, then "+runAgain)
	}
	reading, giveUp := context.WithCancel(ctx)
	defer giveUp()
	err = c.call(reading, r, func(body io.Reader, progress func()) error {
		quiet := time.AfterFunc(silence, giveUp)
		defer quiet.Stop()
		for events := json.NewDecoder(body); ; progress() {
			var event struct {
				Type, Error string
				Data        json.RawMessage
			}
			if err := events.Decode(&event); err != nil {
				stream.undecided = true
				return badReply(r, err)
			}
			quiet.Reset(silence)
			var text string
			_ = json.Unmarshal(event.Data, &text) // Only text matters.
			switch event.Type {
			case "complete":
				return nil
			case "error":
				return failed(c.excerpt(cmp.Or(event.Error, text)))
			}
			if match := announcedID.FindStringSubmatch(text); match != nil {
				stream.id = match[1]
			}
		}
	})
	if stream.undecided && ctx.Err() == nil {
		err = failed("the service stopped reporting before it had finished")
	}
	return stream, err
}
