// Package cache is what both ends know of the cache: a store near the remotes, from which they
// download the bulk of a first copy. Package bucket is the host's way to that store.
//
// The store is not trusted. An object is named by the hash of a list of what it holds, which the
// host makes from its own files, and the remote checks the object against that list. Whatever
// a remote does not get from the cache crosses the link.
package cache

import (
	"context"
	"io"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/manifest"
)

// MaxFile is the size of the largest file that is cached. S3 takes at most 5 GB in one request.
const MaxFile = 2 << 30

// Object is something that the host can put in the cache.
type Object struct {
	// Name is a hash and an extension.
	Name string
	// Listing is the hash of the names within it: the paths of a shard, or the ids of a git pack.
	Listing manifest.Hash
	// Limit is a size that the object does not exceed, packed or not.
	Limit int64
	// Write makes its content. It is called only if the cache lacks the object.
	Write func(context.Context, io.Writer) error
}

// Ticket lets a remote download one object, for a short time.
type Ticket struct {
	// URL is signed, and must reach no command line, log or file. It is empty if the object is not to be had.
	URL     string
	Listing manifest.Hash
	Limit   int64
}

// Code implements codec.Value.
func (t *Ticket) Code(c *codec.Codec) {
	c.String(&t.URL)
	c.Hash(&t.Listing)
	codec.Uint(c, &t.Limit)
}

// NumberedTicket is the ticket for the object at a position of some list.
type NumberedTicket struct {
	Number int
	Ticket
}

// Code implements codec.Value.
func (t *NumberedTicket) Code(c *codec.Codec) {
	codec.Uint(c, &t.Number)
	t.Ticket.Code(c)
}

// Outcome is what a remote made of a ticket.
type Outcome uint8

// The outcomes.
const (
	Unused      Outcome = iota // it was not tried
	Fetched                    // the object came whole, and was right
	Refused                    // the store answered with an error: the object is gone, or the URL has expired
	Damaged                    // the object is not what its name says
	Unreachable                // the connection failed, or broke
	Slow                       // too little came for too long
	NoTool                     // there is no program to download with
)

// Code implements codec.Value.
func (o *Outcome) Code(c *codec.Codec) {
	codec.Uint(c, o)
	c.Require(*o <= NoTool)
}

// Hopeless reports that other objects would fare no better.
func (o Outcome) Hopeless() bool { return o >= Unreachable }

// Supplier is one remote's way to the cache, as the host sees it. Its failures cost only time, so it returns none.
type Supplier interface {
	// Offer uploads those of objects that the cache lacks, and returns a ticket for each.
	Offer(ctx context.Context, objects []Object) []Ticket
	// Report tells it what the remote made of each. The remote may give too few outcomes, or too many.
	Report(ctx context.Context, objects []Object, outcomes []Outcome)
}
