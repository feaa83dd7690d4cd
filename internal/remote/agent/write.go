package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// fileWrite is a write in progress.
type fileWrite struct {
	*protocol.Write
	// root is the tree that the file is confined to, and path its place there.
	root *rootfs.Root
	path string
	// staged is the new file, which has stagedName in stagedIn.
	staged     rootfs.File
	stagedIn   rootfs.Dir
	stagedName string
}

// write puts a whole, verified file in place, or changes nothing.
func (s *server) write(ctx context.Context, m *protocol.Write) (err error) {
	// A secret's path stays as it is, since that may lie elsewhere, and no symlink is to redirect it.
	if !m.Secret {
		if m.Path, err = s.resolveToChange(m.Path, followLast); err != nil {
			return err
		}
	}
	root, path, err := s.openPlace(m.Path, m.Secret && anchored(m.Path), true)
	if err != nil {
		return err
	}
	defer root.Close()
	w := &fileWrite{Write: m, root: root, path: path, stagedName: ".sow-tmp-file-" + manifest.Sum([]byte(path)).String()[:16]}
	old, seen, err := w.current(m.Conditional)
	if err != nil {
		return err
	}
	perm := seen.Perm
	if m.Secret {
		perm = secretPerm
		if err := s.hideFromGit(m.Path); err != nil {
			return err
		}
	} else if old.Kind == manifest.Absent {
		perm = 0o666
	}
	cursor := root.Cursor()
	defer cursor.Close()
	// The staged file lies in the deepest directory that exists, so that a failure leaves no new ones.
	w.stagedIn, _, _ = cursor.Parent(path)
	if info, err := w.stagedIn.Stat(); m.Secret && err == nil && info.Perm&0o200 == 0 && w.stagedIn.Chmod(info.Perm|0o200) == nil {
		// A read-only copy gets its secrets too.
		defer func() { _ = w.stagedIn.Chmod(info.Perm) }()
	}
	if w.staged, err = stageFile(ctx, w.stagedIn, w.stagedName, perm); err != nil {
		return err
	}
	defer w.staged.Discard()
	content, err := s.peer.GetContent(protocol.KindWrite, io.NewOffsetWriter(w.staged, 0))
	if err == nil {
		err = w.staged.Sync()
	}
	var displaced protocol.Displaced
	if err == nil {
		displaced, err = s.publish(ctx, w, content)
	}
	if err != nil {
		if named(w.stagedIn, w.stagedName, w.staged) {
			_ = w.stagedIn.Remove(w.stagedName)
		}
		return err
	}
	return s.peer.Put(protocol.KindWrite, &displaced)
}

// current returns the file that stands at the path, if any, and checks the write's condition, for which it must be hashed.
func (w *fileWrite) current(hashed bool) (old manifest.Entry, seen rootfs.Info, err error) {
	old, seen, err = describeFile(w.root, w.path, hashed)
	switch {
	case err != nil || !w.Conditional:
	case old.Kind == manifest.Absent && !w.Old.IsZero():
		err = changed(w.Path, "does not exist")
	case old.Kind == manifest.File && (old.Hash != w.Old || w.Old.IsZero()):
		err = changed(w.Path, "has the hash "+old.Hash.String())
	}
	return old, seen, err
}

// describeFile returns the regular file at path, which may be absent.
func describeFile(root *rootfs.Root, path string, hashed bool) (e manifest.Entry, seen rootfs.Info, err error) {
	start := time.Now()
	file, seen, err := openFile(root, path)
	if errors.Is(err, fs.ErrNotExist) {
		return e, seen, nil
	} else if err != nil {
		return e, seen, err
	}
	defer file.Discard()
	seen.Settle(start)
	e = manifest.Entry{Kind: manifest.File, Size: seen.Size, Exec: seen.Exec()}
	if hashed {
		e.Hash, err = file.Sum(seen.Size)
	}
	if errors.Is(err, io.EOF) {
		// It has been cut short meanwhile, so its hash matches no version, as it should.
		err = nil
	}
	return e, seen, err
}

func changed(path, how string) error {
	return fault.New(fault.Refused, link.CodeFileChanged, quote.Name(path)+" "+how+"; nothing was changed",
		"look at it with `sow read`, and write again with the hash that it has now")
}

// publish gives the staged file its name, if the condition still holds, and returns what it displaced.
func (s *server) publish(ctx context.Context, w *fileWrite, content protocol.File) (displaced protocol.Displaced, err error) {
	old, seen, err := w.current(true)
	if err != nil {
		return nil, err
	}
	if w.Secret {
		err = w.staged.Chmod(secretPerm)
	} else if old.Kind == manifest.File {
		err = w.staged.Chmod(seen.Perm)
	}
	if err != nil {
		return nil, err
	}
	cursor := w.root.Cursor()
	defer cursor.Close()
	giveToOwner := tree.OwnerOfNew(w.root)
	dir, name, err := makeParents(cursor, w.path, giveToOwner)
	if err != nil {
		return nil, err
	}
	if old.Kind == manifest.Absent {
		giveToOwner(w.stagedIn, w.stagedName)
		err = w.stagedIn.Publish(w.stagedName, dir, name)
	} else {
		next := manifest.Entry{Kind: manifest.File, Hash: content.Hash, Size: content.Size, Exec: old.Exec}
		displaced = protocol.Displaced{{Path: w.path, Old: old, New: next}}
		err = s.displace(ctx, w.Keeping, displaced, func(keeper tree.Keeper) error {
			file := tree.OldFile{Change: displaced[0], Dir: dir, Seen: seen, Unconditional: !w.Conditional, Keeper: keeper}
			return file.Replace(w.stagedName)
		})
	}
	switch {
	case errors.Is(err, fs.ErrExist) || errors.Is(err, tree.ErrConflict):
		return nil, changed(w.Path, "has just been written by another program")
	case err != nil:
		return nil, err
	case w.Secret:
		displaced = nil
	}
	return displaced, dir.Sync()
}

// stageFile creates name and locks it. Writers of one path thus take turns, and each clears what a killed one left.
func stageFile(ctx context.Context, dir rootfs.Dir, name string, perm uint16) (rootfs.File, error) {
	for ctx.Err() == nil {
		file, err := dir.Create(name, perm)
		fresh := err == nil
		if errors.Is(err, fs.ErrExist) {
			if file, err = dir.OpenBare(name); errors.Is(err, fs.ErrNotExist) {
				continue
			}
		}
		if err != nil {
			return file, err
		}
		switch busy := errors.Is(syscall.Flock(int(file), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); {
		case busy:
			time.Sleep(10 * time.Millisecond)
		case !named(dir, name, file):
		case fresh:
			return file, nil
		default:
			err = dir.Remove(name)
		}
		file.Discard()
		if err != nil {
			return rootfs.NoFile, err
		}
	}
	return rootfs.NoFile, context.Cause(ctx)
}

// named reports whether name still leads to file.
func named(dir rootfs.Dir, name string, file rootfs.File) bool {
	there, err := dir.Lstat(name)
	own, ownErr := file.Stat()
	return err == nil && ownErr == nil && there.Inode == own.Inode
}

// makeParents is cursor.Parent, and creates the directories that are missing, each of which it passes to made.
func makeParents(cursor *rootfs.Cursor, path string, made func(rootfs.Dir, string)) (rootfs.Dir, string, error) {
	for end := range len(path) {
		if path[end] != '/' {
			continue
		}
		dir, name, err := cursor.Parent(path[:end])
		if err == nil {
			err = dir.Mkdir(name, 0o777)
		}
		if err == nil {
			made(dir, name)
			err = dir.Sync()
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return dir, "", err
		}
	}
	return cursor.Parent(path)
}
