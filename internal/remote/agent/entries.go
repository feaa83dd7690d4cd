package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// inRoot runs a call on the workspace, and answers with what it returns. Its errors are about name.
func (s *server) inRoot(kind wire.Kind, name string, call func(*os.Root) (any, error)) error {
	root, err := os.OpenRoot(s.root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	answer, err := call(root)
	if err != nil {
		return explainPath(name, err)
	}
	return s.peer.Put(kind, answer)
}

// explainPath gives a code to the errors that callers act on.
func explainPath(name string, err error) error {
	name = quote.Name(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.Failed, link.CodeNoMatch, "there is no "+name, "check the path with `sow exec --no-push -- ls`")
	case errors.Is(err, syscall.ENOTEMPTY):
		return fault.New(fault.Failed, link.CodeNotEmpty, name+" is a directory that is not empty",
			"remove what it holds first, or remove it recursively")
	case errors.Is(err, fs.ErrExist):
		return fault.New(fault.Failed, link.CodeExists, name+" is taken; nothing was changed",
			"choose another name, or remove what is there")
	case errors.Is(err, syscall.ENOTDIR):
		return fault.New(fault.Failed, link.CodeNotADirectory, name+", or a part of it, is not a directory", "name another path")
	}
	return err
}

func describe(root *os.Root, path string) (protocol.Entry, error) {
	info, err := root.Lstat(cmp.Or(path, "."))
	if err != nil {
		return protocol.Entry{}, err
	}
	e := protocol.Entry{Name: info.Name(), Mode: info.Mode(), Size: info.Size(), Mtime: info.ModTime().UnixNano()}
	if e.Mode.Type() == fs.ModeSymlink {
		e.Target, err = root.Readlink(path)
	}
	return e, err
}

func (s *server) stat(_ context.Context, m *protocol.Lookup) error {
	path, err := s.resolve(m.Path, lastLink(!m.NoFollow))
	if err != nil {
		return err
	}
	return s.inRoot(protocol.KindStat, m.Path, func(root *os.Root) (any, error) {
		entry, err := describe(root, path)
		return &entry, err
	})
}

// list leaves out sow's own files, and those that go while it looks.
func (s *server) list(_ context.Context, m *protocol.Lookup) error {
	path, err := s.resolve(m.Path, followLast)
	if err != nil {
		return err
	}
	return s.inRoot(protocol.KindList, m.Path, func(root *os.Root) (any, error) {
		found, err := readDir(root, path)
		var entries protocol.Entries
		for _, item := range found {
			name := item.Name()
			if ignore.IsReserved(name) && strings.HasPrefix(name, markerDir) {
				continue
			}
			if entry, err := describe(root, manifest.Join(path, name)); err == nil {
				entries = append(entries, entry)
			}
		}
		return &entries, err
	})
}

// readDir sorts by name. It takes any name that the disk allows, where io/fs takes only UTF-8.
func readDir(root *os.Root, path string) ([]fs.DirEntry, error) {
	// O_DIRECTORY keeps a FIFO from blocking the call.
	dir, err := root.OpenFile(cmp.Or(path, "."), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	entries, err := dir.ReadDir(0)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (s *server) mkdir(_ context.Context, m *protocol.Edit) error {
	if path, err := s.resolve(m.Path, followLast); err == nil && path == "" {
		return s.peer.Put(protocol.KindMkdir, new(protocol.Displaced))
	}
	path, err := s.resolveToChange(m.Path, followLast)
	if err != nil {
		return err
	}
	cursor := s.workspace.Root.Cursor()
	defer cursor.Close()
	// The parents of a name in the directory are all that is to be made.
	if _, _, err := makeParents(cursor, path+"/name", tree.OwnerOfNew(s.workspace.Root)); err != nil {
		return explainPath(m.Path, err)
	}
	return s.peer.Put(protocol.KindMkdir, new(protocol.Displaced))
}

func (s *server) remove(ctx context.Context, m *protocol.Edit) error {
	path, err := s.resolveToChange(m.Path, keepLast)
	if err != nil {
		return err
	}
	return s.inRoot(protocol.KindRemove, m.Path, func(root *os.Root) (any, error) {
		displaced, err := s.displaceFile(ctx, m.Keeping, path, tree.OldFile.Remove)
		if err != nil || len(displaced) > 0 {
			return &displaced, err
		}
		err = root.Remove(path)
		if m.Force && errors.Is(err, syscall.ENOTEMPTY) {
			if displaced, err = s.displaceBelow(ctx, m.Keeping, root, path); err == nil {
				err = root.RemoveAll(path)
			}
		}
		return &displaced, err
	})
}

// displaceFile runs change on the regular file at path, which is kept. If none is there, it does nothing.
func (s *server) displaceFile(ctx context.Context, m protocol.Keeping, path string,
	change func(tree.OldFile) error) (protocol.Displaced, error) {
	cursor := s.workspace.Root.Cursor()
	defer cursor.Close()
	dir, _, dirErr := cursor.Parent(path)
	old, seen, err := describeFile(s.workspace.Root, path, true)
	if dirErr != nil || err != nil || old.Kind != manifest.File {
		return nil, nil //nolint:nilerr // The caller's own system call deals with whatever is there, or says why it cannot.
	}
	displaced := protocol.Displaced{{Path: path, Old: old}}
	return displaced, s.displace(ctx, m, displaced, func(keeper tree.Keeper) error {
		return change(tree.OldFile{Change: displaced[0], Dir: dir, Seen: seen, Unconditional: true, Keeper: keeper})
	})
}

func (s *server) rename(ctx context.Context, m *protocol.Edit) error {
	from, err := s.resolveToChange(m.Path, keepLast)
	if err != nil {
		return err
	}
	to, err := s.resolveToChange(m.To, keepLast)
	if err != nil {
		return err
	}
	oldSide, newSide := s.workspace.Root.Cursor(), s.workspace.Root.Cursor()
	defer oldSide.Close()
	defer newSide.Close()
	oldDir, oldName, err := oldSide.Parent(from)
	if err == nil {
		_, err = oldDir.Lstat(oldName)
	}
	if err != nil {
		return explainPath(m.Path, err)
	}
	move := oldDir.Rename
	if m.Force {
		move = oldDir.Replace
	}
	newDir, newName, err := makeParents(newSide, to, tree.OwnerOfNew(s.workspace.Root))
	var displaced protocol.Displaced
	if err == nil && m.Force && from != to {
		displaced, err = s.displaceFile(ctx, m.Keeping, to, func(old tree.OldFile) error { return old.RenameOver(oldDir, oldName) })
	}
	if err == nil && len(displaced) == 0 {
		err = move(oldName, newDir, newName)
	}
	if err != nil {
		return explainPath(m.To, err)
	}
	return s.peer.Put(protocol.KindRename, &displaced)
}
