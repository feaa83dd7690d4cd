package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/remote/protocol"
)

// read sends one version of a file. Of one that only grows, that is a prefix.
func (s *server) read(_ context.Context, m *protocol.Read) error {
	path, err := s.resolve(m.Path, followLast)
	if err != nil {
		return err
	}
	if path == "" {
		return fault.New(fault.Usage, "bad_path", quote.Name(m.Path)+" is the workspace itself", "name a file in it")
	}
	m.Path = path
	file, before, err := openFile(s.workspace.Root, m.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.Failed, "no_match", "there is no file "+quote.Name(m.Path),
			"check the path with `sow exec --no-push -- ls`")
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
			return fault.Transient("unstable", quote.Name(m.Path)+" was rewritten while it was read",
				"discard the output, and read it again")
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
		err = fault.New(fault.Failed, "not_a_file", quote.Name(path)+" is not a regular file, or a symlink or a file stands on the way to it",
			"name a file by its real path")
	}
	return file, info, err
}
