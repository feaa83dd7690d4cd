package agent

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/internal/state/store"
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

// OpenStore returns the store that the agents with this state directory share.
func OpenStore(stateDir string) *store.Store {
	return store.Open(filepath.Join(stateDir, "remote", "store"))
}

// claimTrim reports whether no agent has begun a Trim just now. Each looks at all links, so of hundreds that end together, one is enough.
func claimTrim(stateDir string) bool {
	const pause = 10 * time.Second
	stamp := filepath.Join(stateDir, "remote", "trimmed")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < pause {
		return false
	}
	_ = os.WriteFile(stamp, nil, 0o600)
	return true
}

// Trim holds the agents' store to limit and their kept files to their bounds, and drops the state of workspaces that have been gone for a month.
func Trim(stateDir string, limit int64) {
	const grace = 30 * 24 * time.Hour
	OpenStore(stateDir).Trim(limit, nil)
	evictAll(context.Background(), stateDir, kept.MaxBytes)
	links, _ := os.ReadDir(linksDir(stateDir))
	for _, link := range links {
		dir := filepath.Join(linksDir(stateDir), link.Name())
		id, _, _ := readIdentity(filepath.Join(dir, identityFile))
		_, err := os.Stat(id.Root)
		if info, infoErr := link.Info(); os.IsNotExist(err) && infoErr == nil && time.Since(info.ModTime()) > grace {
			_ = os.RemoveAll(dir)
		}
	}
}
