package tree

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/manifest"
)

func TestAFileThatChangesAfterItsStatIsHashedWhole(t *testing.T) {
	for _, now := range []string{"", "old", "old version", "new version", "old version, and more"} {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		check.Must(t, os.WriteFile(path, []byte("old version"), 0o600))
		time.Sleep(2 * rootfs.Tick)
		root, err := rootfs.Open(dir)
		check.Must(t, err)
		t.Cleanup(root.Close)
		named, err := root.Lstat("file")
		check.Must(t, err)
		check.Must(t, os.WriteFile(path, []byte(now), 0o600))

		n, err := look(root.Dir, "file", named, nil)
		if err != nil || n.Hash != manifest.Sum([]byte(now)) || n.Size != int64(len(now)) || named.Matches(n.Stat) {
			t.Errorf("%q: %+v, %v", now, n, err)
		}
	}
}
