package seed

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"time"

	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/link"
)

// EntryType is what stands at a remote path.
type EntryType string

// The types of entry.
const (
	TypeFile      EntryType = "file"
	TypeDirectory EntryType = "directory"
	TypeSymlink   EntryType = "symlink"
	TypeOther     EntryType = "other" // a socket, FIFO or device
)

// Entry describes a remote path.
type Entry struct {
	// Name is the last element of the path.
	Name link.Path `json:"name"`
	Type EntryType `json:"type"`
	Size int64     `json:"size"`
	// Mode has the permission bits.
	Mode     fs.FileMode `json:"mode"`
	Modified time.Time   `json:"modified"`
	// Target is where a symlink leads.
	Target link.Path `json:"target,omitempty"`
}

var entryTypes = map[fs.FileMode]EntryType{0: TypeFile, fs.ModeDir: TypeDirectory, fs.ModeSymlink: TypeSymlink}

func entryOf(e protocol.Entry) Entry {
	return Entry{
		Name: link.Path(e.Name), Type: cmp.Or(entryTypes[e.Mode.Type()], TypeOther), Size: e.Size,
		Mode: e.Mode.Perm(), Modified: time.Unix(0, e.Mtime), Target: link.Path(e.Target),
	}
}

// StatOptions adjust a [Stat].
type StatOptions struct {
	// NoFollow describes a symlink itself, and not what it leads to.
	NoFollow bool
}

// Stat describes the remote path name. See [Read] for the names that it takes.
func Stat(ctx context.Context, l *Link, name string, o StatOptions) (Entry, error) {
	var found protocol.Entry
	if err := lookUp(ctx, l, protocol.KindStat, protocol.Lookup{Path: name, NoFollow: o.NoFollow}, &found); err != nil {
		return Entry{}, err
	}
	found.Name = path.Base(name)
	return entryOf(found), nil
}

// List describes what the remote directory name holds, sorted by name, less sow's own files. "." is the workspace.
func List(ctx context.Context, l *Link, name string) ([]Entry, error) {
	var found protocol.Entries
	if err := lookUp(ctx, l, protocol.KindList, protocol.Lookup{Path: name}, &found); err != nil {
		return nil, err
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = entryOf(e)
	}
	return entries, nil
}

func lookUp(ctx context.Context, l *Link, kind wire.Kind, request protocol.Lookup, answer any) (err error) {
	if request.Path, err = remotePath(request.Path); err != nil {
		return err
	}
	return call(ctx, l, func(peer *protocol.Peer, _ session.Snapshot) error { return peer.Call(kind, &request, answer) })
}

// Mkdir makes the remote directory name, and its parents. One that exists is no error.
func Mkdir(ctx context.Context, l *Link, name string) error {
	return change(ctx, l, "mkdir", protocol.KindMkdir, protocol.Edit{Path: name})
}

// RemoveOptions adjust a [Remove].
type RemoveOptions struct {
	// Recursive removes a directory with all that it holds.
	Recursive bool
}

// Remove deletes the remote file, symlink or empty directory name, as rm there would. To the sync,
// this is a remote edit. The files can be restored, except the ignored ones that a recursive removal takes.
func Remove(ctx context.Context, l *Link, name string, o RemoveOptions) error {
	return change(ctx, l, "remove", protocol.KindRemove, protocol.Edit{Path: name, Force: o.Recursive})
}

// RenameOptions adjust a [Rename].
type RenameOptions struct {
	// Replace lets the rename take the place of a file, which can be restored. Without it, that is an [fs.ErrExist].
	Replace bool
}

// Rename moves a remote path, and makes the parents of its new name. To the sync, this is a remote edit.
func Rename(ctx context.Context, l *Link, from, to string, o RenameOptions) error {
	to, err := remotePath(to)
	if err != nil {
		return err
	}
	return change(ctx, l, "rename", protocol.KindRename, protocol.Edit{Path: from, To: to, Force: o.Replace})
}

func change(ctx context.Context, l *Link, name string, kind wire.Kind, request protocol.Edit) (err error) {
	if request.Path, err = remotePath(request.Path); err != nil {
		return err
	}
	return callToChange(ctx, l, name, func(peer *protocol.Peer, keeping protocol.Keeping) (displaced protocol.Displaced, err error) {
		request.Keeping = keeping
		err = peer.Call(kind, &request, &displaced)
		return displaced, err
	})
}
