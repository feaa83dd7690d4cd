package agent

import (
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/manifest"
)

// siblings offers the files of this machine's other workspaces, which have the large ones that the store does not.
type siblings struct {
	stateDir, own string
	find          func() map[manifest.Hash]siblingFile
}

type siblingFile struct{ root, path string }

func (s *siblings) Prepare(wanted map[manifest.Hash]bool) {
	s.find = sync.OnceValue(func() map[manifest.Hash]siblingFile {
		found := map[manifest.Hash]siblingFile{}
		links, _ := os.ReadDir(linksDir(s.stateDir))
		for _, link := range links {
			dir := filepath.Join(linksDir(s.stateDir), link.Name())
			id, ok, _ := readIdentity(filepath.Join(dir, identityFile))
			if _, err := os.Stat(id.Root); !ok || err != nil || link.Name() == s.own {
				continue
			}
			for hash, paths := range delta.Locate(journal.Glance(dir), wanted) {
				found[hash] = siblingFile{id.Root, paths[0]}
			}
		}
		return found
	})
}

func (s *siblings) Offer(changes []manifest.Change, use func(int, io.Reader)) {
	for i, c := range changes {
		if at, ok := s.find()[c.New.Hash]; ok {
			at.read(c.New.Size, func(content io.Reader) { use(i, content) })
		}
	}
}

func (at siblingFile) read(size int64, use func(io.Reader)) {
	root, err := rootfs.Open(at.root)
	if err != nil {
		return
	}
	defer root.Close()
	cursor := root.Cursor()
	defer cursor.Close()
	if file, _, err := cursor.Open(at.path); err == nil {
		defer file.Discard()
		use(io.NewSectionReader(file, 0, size))
	}
}
