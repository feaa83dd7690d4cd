package registry

import (
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/internal/state/durable"
)

var placesFormat = durable.Format{Name: "places", Version: 1}

// Places are the directories that a link's baseline describes: the local root, and what is mounted in either side.
type Places struct {
	Root                      identity.Root
	LocalMounts, RemoteMounts []identity.Mount

	path   string
	stored record
}

// Code implements codec.Value.
func (p *Places) Code(c *codec.Codec) {
	p.Root.Code(c)
	codec.Values(c, &p.LocalMounts)
	codec.Values(c, &p.RemoteMounts)
}

// Places reads the link's places. If none were recorded, or the file is damaged, Root is not known.
func (l *Link) Places() (*Places, error) {
	p := &Places{path: filepath.Join(l.Dir, "places")}
	return p, p.stored.loadOptional(placesFormat, p.path, p)
}

// Save stores p, if it has changed. It does not wait for the disk: an earlier version only has the same checks made again.
func (p *Places) Save() error { return p.stored.save(placesFormat.WriteCache, p.path, p) }
