package sprites

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
)

// WriteFile durably replaces path with a private file. A link at path is replaced, not followed.
func WriteFile(path string, data []byte) error { return publish(path, data, os.Rename) }

func publish(path string, data []byte, move func(from, to string) error) error {
	staged, err := os.CreateTemp(filepath.Dir(path), ".staged-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(staged.Name()) }()
	_, err = staged.Write(data)
	if err := errors.Join(err, rootfs.Sync(staged), staged.Close()); err != nil {
		return err
	}
	if err := move(staged.Name(), path); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}
