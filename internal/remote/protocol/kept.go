package protocol

import (
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/manifest"
)

// Keeping says how the remote is to keep the files that a request displaces.
type Keeping struct {
	// Operation is the ID to keep them under. If it is 0, none is kept.
	Operation int64
	// Secret has the paths whose versions are never kept.
	Secret []string
	// Sent and Unique have the paths whose versions the host no longer has, and never had. It has the others.
	Sent, Unique codec.Paths
}

// Kept is a request about the remote's kept files. The answer starts with a [KeptFile] for each of Read,
// which if it is found is followed by its content and its File. It ends with [KeptVersions].
type Kept struct {
	Read []kept.Key
	// Saved are the versions that the host now has.
	Saved []kept.Version
	// Clear drops all that does not exist only there.
	Clear bool
	// List asks for the versions that exist only there. Otherwise the answer has none.
	List bool
}

// KeptFile announces the content of a kept version.
type KeptFile struct {
	Found bool
	Size  int64
}

// KeptVersions lists versions that exist only on the remote.
type KeptVersions []kept.Version

// Displaced answers a request that changes single files, with those of its changes that took an old version away.
type Displaced []manifest.Change

// Code implements codec.Value.
func (m *Displaced) Code(c *codec.Codec) { c.Changes((*[]manifest.Change)(m)) }
