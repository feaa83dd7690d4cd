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
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

// read sends one version of a file. Of one that only grows, that is a prefix.
func (s *server) read(_ context.Context, m *protocol.Read) error {
	if _, err := s.locate(""); err != nil {
		return err
	}
	file, before, err := openFile(s.workspace.Root, m.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.Failed, "no_match", "there is no file "+quote.Name(m.Path), "check the path with `sow exec --no-push -- ls`")
	} else if err != nil {
		return err
	}
	defer file.Discard()
	still := rootfs.Aged(before.Ctime, time.Now())
	var sent protocol.File
	if content := io.NewSectionReader(file, 0, before.Size); m.HashOnly {
		sent, err = protocol.Describe(io.Discard, content)
	} else {
		sent, err = s.peer.PutContent(content)
	}
	if err != nil {
		return err
	}
	if after, _ := file.Stat(); after != before || !still {
		if again, err := file.Sum(before.Size); err != nil || again != sent.Hash {
			return fault.Transient("unstable", quote.Name(m.Path)+" was rewritten while it was read", "discard the output, and read it again")
		}
	}
	return s.peer.Put(protocol.KindRead, &sent)
}

// openFile opens a regular file below root. If nothing is in its place, the error is fs.ErrNotExist.
func openFile(root *rootfs.Root, path string) (rootfs.File, rootfs.Info, error) {
	cursor := root.Cursor()
	defer cursor.Close()
	file, info, err := cursor.Open(path)
	if rootfs.Missing(err) && !errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Failed, "not_a_file", quote.Name(path)+" is not a regular file, or a symlink or a file stands on the way to it", "name a file by its real path")
	}
	return file, info, err
}

// current returns the permissions of the file that m is to replace, if there is one, and checks m's condition.
func current(root *rootfs.Root, path string, m *protocol.Write) (perm uint16, exists bool, err error) {
	file, info, err := openFile(root, path)
	var hash manifest.Hash
	if exists = err == nil; exists {
		defer file.Discard()
		if m.Conditional {
			hash, err = file.Sum(info.Size)
		}
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && m.Conditional && hash != m.Old {
		err = changed(m.Path, map[bool]string{true: "has the hash " + hash.String(), false: "does not exist"}[exists])
	}
	return info.Perm, exists, err
}

func changed(path, how string) error {
	return fault.New(fault.Refused, protocol.CodeFileChanged, quote.Name(path)+" "+how+"; nothing was changed", "look at it with `sow read`, and write again with the hash that it has now")
}

// write puts a whole, verified file in place, or changes nothing.
func (s *server) write(ctx context.Context, m *protocol.Write) error {
	root, path, err := s.openPlace(m.Path, m.Secret && anchored(m.Path), true)
	if err != nil {
		return err
	}
	defer root.Close()
	perm, exists, err := current(root, path, m)
	if err != nil {
		return err
	}
	if m.Secret {
		perm = secretPerm
		if err := s.hideFromGit(m.Path); err != nil {
			return err
		}
	} else if !exists {
		perm = 0o666
	}
	cursor := root.Cursor()
	defer cursor.Close()
	// The staged file lies in the deepest directory that exists, so that a failure leaves no new ones.
	near, _, _ := cursor.Parent(path)
	if info, err := near.Stat(); m.Secret && err == nil && info.Perm&0o200 == 0 && near.Chmod(info.Perm|0o200) == nil {
		// A read-only copy gets its secrets too.
		defer func() { _ = near.Chmod(info.Perm) }()
	}
	temp := ".sow-tmp-file-" + manifest.Sum([]byte(path)).String()[:16]
	file, err := stageFile(ctx, near, temp, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err = s.peer.GetContent(protocol.KindWrite, io.NewOffsetWriter(file, 0)); err == nil {
		err = publish(root, path, m, stagedFile{file, near, temp})
	}
	if err != nil {
		if named(near, temp, file) {
			_ = near.Remove(temp)
		}
		return err
	}
	return s.peer.Put(protocol.KindWrite, protocol.Empty)
}

type stagedFile struct {
	rootfs.File
	dir  rootfs.Dir
	name string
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
		if file.Discard(); err != nil {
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

// publish gives a staged file its name, if m's condition still holds.
func publish(root *rootfs.Root, path string, m *protocol.Write, staged stagedFile) error {
	if err := staged.Sync(); err != nil {
		return err
	}
	perm, exists, err := current(root, path, m)
	if m.Secret {
		perm = secretPerm
	}
	if err == nil && (exists || m.Secret) {
		err = staged.Chmod(perm)
	}
	if err != nil {
		return err
	}
	cursor := root.Cursor()
	defer cursor.Close()
	dir, name, err := makeParents(cursor, path)
	if err != nil {
		return err
	}
	if exists || !m.Conditional {
		err = staged.dir.Replace(staged.name, dir, name)
	} else if err = staged.dir.Rename(staged.name, dir, name); errors.Is(err, fs.ErrExist) {
		err = changed(m.Path, "has just been created")
	}
	if err != nil {
		return err
	}
	return dir.Sync()
}

// makeParents is cursor.Parent, and creates the directories that are missing.
func makeParents(cursor *rootfs.Cursor, path string) (rootfs.Dir, string, error) {
	for end := range len(path) {
		if path[end] != '/' {
			continue
		}
		dir, name, err := cursor.Parent(path[:end])
		if err == nil {
			err = dir.Mkdir(name, 0o777)
		}
		if err == nil {
			err = dir.Sync()
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return dir, "", err
		}
	}
	return cursor.Parent(path)
}
