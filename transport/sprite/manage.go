package sprite

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// Status is a Sprite's state of sleep.
type Status string

// The states of a Sprite.
const (
	Cold    Status = "cold"    // stopped, with no processes
	Warm    Status = "warm"    // paused, with its processes kept
	Running Status = "running" // awake, and billed
)

// Info describes a Sprite.
type Info struct {
	// ID tells a Sprite from an earlier one of the same name.
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Organization string    `json:"organization"`
	Status       Status    `json:"status"`
	URL          string    `json:"url,omitempty"`
	Labels       []string  `json:"labels"`
	CreatedAt    time.Time `json:"created_at"`
}

// Config is a Sprite's size and place. The service may ignore it.
type Config struct {
	RAMMB     int    `json:"ram_mb,omitempty"`
	CPUs      int    `json:"cpus,omitempty"`
	StorageGB int    `json:"storage_gb,omitempty"`
	Region    string `json:"region,omitempty"`
}

// Spec is a Sprite to create.
type Spec struct {
	Name   string `json:"name"`
	Config Config `json:"config,omitzero"`
	// Runtime is "default", "dev" or empty.
	Runtime string   `json:"runtime,omitempty"`
	Labels  []string `json:"labels,omitempty"`
}

// Get asks the control plane about a Sprite. A missing one is CodeNotFound.
func (c *Client) Get(ctx context.Context, name string) (Info, error) {
	return fetch[Info](ctx, c, on(name, http.MethodGet, "", "look up"))
}

// Create makes a Sprite. A name that is taken is CodeConflict or CodeRejected.
func (c *Client) Create(ctx context.Context, spec Spec) (Info, error) {
	r := request{method: http.MethodPost, action: "create Sprite " + spec.Name, invalid: ValidateName(spec.Name)}
	return fetch[Info](ctx, c, withBody(r, spec))
}

// List returns the names of all Sprites that start with prefix. The service
// promises no more than names in a list; Get gives the rest.
func (c *Client) List(ctx context.Context, prefix string) ([]string, error) {
	type page struct {
		Sprites []struct{ Name string }
		HasMore bool   `json:"has_more"`
		Next    string `json:"next_continuation_token"`
	}
	r := request{method: http.MethodGet, query: url.Values{"max_results": {"50"}}, action: "list Sprites"}
	if prefix != "" {
		r.query.Set("prefix", prefix)
	}
	var names []string
	for seen := map[string]bool{}; ; {
		p, err := fetch[page](ctx, c, r)
		if err != nil {
			return nil, err
		}
		for _, s := range p.Sprites {
			names = append(names, s.Name)
		}
		// The last page may claim that there is more, and give no token for it.
		if !p.HasMore || p.Next == "" {
			return names, nil
		}
		if seen[p.Next] {
			return nil, badReply(r, errors.New("its pages do not advance"))
		}
		seen[p.Next] = true
		r.query.Set("continuation_token", p.Next)
	}
}

// Destroy deletes a Sprite and its checkpoints, whoever made it.
func (c *Client) Destroy(ctx context.Context, name string) error {
	return c.send(ctx, on(name, http.MethodDelete, "", "destroy"))
}

// SetLabels replaces a Sprite's labels.
func (c *Client) SetLabels(ctx context.Context, name string, labels []string) error {
	r := on(name, http.MethodPut, "", "label")
	return c.send(ctx, withBody(r, struct {
		Labels []string `json:"labels,omitempty"`
		Clear  bool     `json:"clear_labels,omitempty"`
	}{labels, len(labels) == 0}))
}
