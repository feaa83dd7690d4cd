package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Copy is an agent under the name by which locate.sh finds it in an image.
type Copy struct {
	Name    string
	Content []byte
}

// Copy returns the agent for platform, and builds it if it must.
func (f Finder) Copy(ctx context.Context, platform string) (Copy, error) {
	p, err := f.find(ctx, platform)
	if err != nil {
		return Copy{}, err
	}
	content, err := p.content()
	return Copy{Name: "sow-" + p.hash + "-" + machineOf[platform], Content: content}, err
}

// Save puts the agent in dir, whole or not at all, for every user to run.
func (c Copy) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".sow-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(c.Content)
	if err = errors.Join(err, file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, c.Name))
}
