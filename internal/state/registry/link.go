package registry

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

const linkFile = "link"

var linkFormat = durable.Format{Name: "link", Version: 2}

// SentSecret is the version of a secret that the remote was last given.
type SentSecret struct {
	Remote string
	Hash   manifest.Hash
}

// Code implements codec.Value.
func (s *SentSecret) Code(c *codec.Codec) {
	c.String(&s.Remote)
	c.Hash(&s.Hash)
}

// Link joins one workspace to one target.
type Link struct {
	// ID is random, and names the link on the remote.
	ID           string
	Name         string
	Root, Target string
	Settings     link.Settings
	// Platform is the remote's, as last seen.
	Platform string
	Git      gitsync.Memory
	Sent     []SentSecret
	// SetupNonce is part of the remote's record that setup has run. Clearing it voids that record.
	SetupNonce string
	// Retired is the Unix time, in nanoseconds, at which sow discarded the remote, or 0. The link stays for its undo data.
	Retired int64

	// Dir holds the link's state.
	Dir string
	// stored is the encoding that is on disk, or nil if the link is not.
	stored record
}

// Code implements codec.Value.
func (l *Link) Code(c *codec.Codec) {
	for _, text := range []*string{&l.ID, &l.Root, &l.Target, &l.Platform, &l.SetupNonce} {
		c.String(text)
	}
	c.Int(&l.Retired)
	codeSettings(c, &l.Settings)
	l.Git.Code(c)
	codec.Values(c, &l.Sent)
	// A record of version 1 ends here, and leaves the rest zero.
	if !c.Decoding() || c.Remaining() > 0 {
		c.Strings(&l.Settings.Hold)
		c.Bool(&l.Settings.Fork)
		c.String(&l.Settings.Cache)
	}
}

// New returns a link that is not stored yet.
func (w Workspace) New(name, target string) *Link {
	var id [8]byte
	_, _ = rand.Read(id[:])
	return &Link{ID: hex.EncodeToString(id[:]), Name: name, Root: w.Root, Target: target, Dir: w.LinkDir(name)}
}

// Load reads a link.
func (w Workspace) Load(name string) (*Link, error) {
	l := &Link{Name: name, Dir: w.LinkDir(name)}
	var err error
	if l.stored, err = linkFormat.Read(filepath.Join(l.Dir, linkFile)); err == nil {
		err = codec.Decode(l.stored, l)
	}
	if errors.Is(err, durable.ErrDamaged) || errors.Is(err, codec.ErrMalformed) {
		return nil, fault.New(fault.Failed, "state_damaged", "the settings of the link "+name+" are damaged; no file was changed",
			"run `sow link forget "+name+" --yes`, then `sow seed . TARGET --adopt`, which loses nothing")
	}
	if err == nil && w.Root != "" && l.Root != w.Root {
		l.relocate(w.Root)
	}
	return l, err
}

// Stored reports whether the link is on disk.
func (l *Link) Stored() bool { return l.stored != nil }

// Save durably stores the link, if it has changed.
func (l *Link) Save() error {
	return l.stored.save(linkFormat.Write, filepath.Join(l.Dir, linkFile), l)
}

// Forget removes a link and all its state. The files on both sides stay.
func (w Workspace) Forget(name string) error {
	// Renaming first keeps a kill from leaving half a link for the next one of that name.
	gone := filepath.Join(w.Dir, "forgotten")
	if err := os.RemoveAll(gone); err != nil {
		return err
	}
	if err := os.Rename(w.LinkDir(name), gone); err != nil {
		return err
	}
	return os.RemoveAll(gone)
}
