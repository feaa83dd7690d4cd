package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	fsidentity "github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/journal"
)

const (
	markerDir    = ".sow"
	identityFile = "identity"
)

var identityFormat = durable.Format{Name: "identity", Version: 2}

// identity ties a directory to one state of a link.
type identity struct {
	Generation journal.Generation
	Seeding    bool
	// Root, Inode and Birth tell the same directory from a new one, once its marker is gone.
	Root  string
	Inode uint64
	Birth int64
	// Marked is when the marker was written, by the root's own clock. It stands in for a Birth of 0.
	Marked int64
}

func (id *identity) Code(c *codec.Codec) {
	id.Generation.Code(c)
	c.Bool(&id.Seeding)
	c.String(&id.Root)
	codec.Uint(c, &id.Inode)
	c.Int(&id.Birth)
	// Version 1 ends here.
	if !c.Decoding() || c.Remaining() > 0 {
		c.Int(&id.Marked)
	}
}

// readIdentity returns false for a file that is missing or damaged.
func readIdentity(path string) (identity, bool, error) {
	var id identity
	data, err := identityFormat.Read(path)
	if err == nil {
		err = codec.Decode(data, &id)
	}
	if rootfs.Missing(err) || errors.Is(err, durable.ErrDamaged) {
		return id, false, nil
	}
	return id, err == nil, err
}

// identify returns the root's identity: its marker's, or else the state's, if that is about this very directory.
func (s *server) identify() (id identity, known, marked bool, err error) {
	if s.workspace == nil {
		return id, false, false, nil
	}
	if id, marked, err = readIdentity(filepath.Join(s.root, markerDir, s.link)); marked || err != nil {
		return id, marked, marked, err
	}
	id, known, err = readIdentity(filepath.Join(s.linkDir(), identityFile))
	if !known || !id.describes(s.root) {
		return identity{}, false, false, err
	}
	return id, true, false, nil
}

// describes reports whether the directory at path is the one that was marked. Its inode
// number is not enough, since a directory that is made anew often gets the same.
func (id *identity) describes(path string) bool {
	root, err := rootfs.Open(path)
	if err != nil {
		return false
	}
	defer root.Close()
	if info, err := root.Stat(); err != nil || info.Inode != id.Inode {
		return false
	}
	if id.Birth != 0 {
		return id.Birth == root.Birth()
	}
	// Whatever is made in a new directory, or moved there, gets a later ctime than the mark.
	names, _ := root.List()
	return slices.ContainsFunc(names, func(name string) bool {
		info, err := root.Lstat(name)
		return err == nil && info.Ctime <= id.Marked
	})
}

// openRoot opens the directory that is now at the root's path, if there is one.
func (s *server) openRoot() error {
	root, err := rootfs.Open(s.root)
	if err == nil {
		defer root.Close()
	}
	if s.workspace != nil {
		was, _ := s.workspace.Root.Stat()
		if err == nil {
			if now, _ := root.Stat(); now.Inode == was.Inode && was.Links > 0 {
				return nil
			}
		}
		s.workspace.Close()
		s.workspace = nil
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, syscall.ENOTDIR):
		return fault.New(fault.Refused, "target_not_directory", quote.Name(s.root)+" is not a directory", "choose another target")
	case err != nil:
		return err
	}
	s.workspace, err = tree.Open(s.root, s.linkDir())
	return err
}

// address takes the link and the root that a channel is about.
func (s *server) address(m *protocol.Hello) (err error) {
	if !validLink(m.Link) || s.link != "" && s.link != m.Link {
		return delta.Violation(errors.New("a malformed link id"))
	}
	s.link = m.Link
	s.root, err = fromHome(m.Root)
	return err
}

func (s *server) hello(ctx context.Context, m *protocol.Hello) error {
	if err := s.address(m); err != nil {
		return err
	}
	w, err := s.welcome(ctx)
	if err == nil && w.Contents == protocol.NoRoot {
		err = checkMakeable(s.root)
	}
	if err != nil {
		return err
	}
	return s.peer.Put(protocol.KindHello, &w)
}

// checkMakeable refuses a missing root that this user cannot make, before the host stores a link to it.
func checkMakeable(root string) error {
	err := error(unix.ENOENT)
	for dir := root; errors.Is(err, unix.ENOENT) && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		err = unix.Access(dir, unix.W_OK)
	}
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EROFS) {
		return fault.New(fault.Refused, "target_unwritable", quote.Name(root)+" does not exist, and cannot be made",
			"choose a directory that the remote user can write").Because(err)
	}
	return nil
}

// welcome returns how the remote stands now.
func (s *server) welcome(ctx context.Context) (protocol.Welcome, error) {
	if err := s.openRoot(); err != nil {
		return protocol.Welcome{}, err
	}
	w := protocol.Welcome{Root: s.root, HasContent: !s.store.Empty(), Git: gitsync.ReadState(ctx, s.root)}
	err := s.locked(ctx, func() (err error) {
		var id identity
		id, w.Known, w.Marked, err = s.identify()
		w.Generation, w.Seeding, w.Baseline = id.Generation, id.Seeding, s.baseline.Tree.Hash
		w.Absences = w.Git.Absences(s.root, s.baseline.Tree)
		if err == nil {
			w.Overdue, err = s.tidyKept()
		}
		return err
	})
	if err == nil && s.workspace != nil {
		w.Mounts = fsidentity.Mounts(s.root)
		w.Leftovers = s.workspace.HasLeftovers(s.link)
		w.Contents, err = contents(s.root)
	}
	return w, err
}

func contents(root string) (protocol.Contents, error) {
	dir, err := os.Open(root)
	if err != nil {
		return protocol.NoRoot, err
	}
	defer func() { _ = dir.Close() }()
	blank := append([]string{markerDir}, ignore.Clutter...)
	names, _ := dir.Readdirnames(len(blank) + 2)
	switch names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(blank, name) }); {
	case len(names) == 0:
		return protocol.Nothing, nil
	case len(names) == 1 && names[0] == ".git":
		return protocol.OnlyGit, nil
	}
	return protocol.Files, nil
}

func stale() error {
	return fault.Transient(protocol.CodeStale, "the workspace's state changed during the operation", "run the same command again")
}

// expect fails unless the remote is at the given generation.
func (s *server) expect(generation journal.Generation) error {
	id, known, _, err := s.identify()
	if err == nil && (!known || id.Generation != generation) {
		return stale()
	}
	return err
}

func (s *server) begin(ctx context.Context, m *protocol.Begin) error {
	if m.Claim {
		if err := os.MkdirAll(s.root, 0o777); err != nil {
			return err
		}
	}
	if err := s.openRoot(); err != nil {
		return err
	}
	err := s.locked(ctx, func() error {
		if !m.Claim {
			if err := s.expect(m.Previous); err != nil {
				return err
			}
		}
		return s.mark(m.Next, m.Seeding)
	})
	if err != nil {
		return err
	}
	return s.awaitEarlierAgent(ctx)
}

// mark makes a new identity durable. The caller holds the lock.
func (s *server) mark(generation journal.Generation, seeding bool) error {
	root := s.workspace.Root
	info, err := root.Stat()
	if err != nil {
		return err
	}
	dir, err := root.OpenDir(markerDir)
	if errors.Is(err, fs.ErrNotExist) {
		dir, err = s.makeMarkerDir(info.Perm)
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	state, err := rootfs.Open(s.linkDir())
	if err != nil {
		return err
	}
	defer state.Close()
	if err := overwrite(dir, ".gitignore", []byte("*\n"), false); err != nil {
		return err
	}
	written, err := dir.Lstat(".gitignore")
	if err != nil {
		return err
	}
	s.begun = identity{
		Generation: generation, Seeding: seeding,
		Root: s.root, Inode: info.Inode, Birth: root.Birth(), Marked: written.Ctime,
	}
	record := identityFormat.Pack(codec.Append(nil, &s.begun))
	// The state's copy need not wait for the disk: if it falls behind, the remote reads as restored, which loses nothing.
	if err := overwrite(state.Dir, identityFile, record, false); err != nil {
		return err
	}
	return overwrite(dir, s.link, record, true)
}

func (s *server) makeMarkerDir(rootPerm uint16) (rootfs.Dir, error) {
	root := s.workspace.Root
	if rootPerm&0o200 == 0 && root.Chmod(rootPerm|0o200) == nil {
		defer func() { _ = root.Chmod(rootPerm) }()
	}
	if err := root.Mkdir(markerDir, 0o777); err != nil {
		return root.Dir, err
	}
	tree.OwnerOfNew(root)(root.Dir, markerDir)
	if err := root.Sync(); err != nil {
		return root.Dir, err
	}
	return root.OpenDir(markerDir)
}

// overwrite writes a small file in place, which takes one flush where a rename
// takes two, and no room on a full disk. A torn write fails its checksum.
func overwrite(dir rootfs.Dir, name string, data []byte, flush bool) error {
	file, err := dir.Update(name, 0o666)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		_, err = file.WriteAt(data, 0)
	}
	if err == nil && flush {
		if err = file.Sync(); err == nil && info.Size == 0 {
			err = dir.Sync()
		}
	}
	return errors.Join(err, file.Close())
}
