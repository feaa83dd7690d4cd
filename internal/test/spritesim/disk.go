package spritesim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// disk is the host directory that holds all of one Sprite.
type disk string

func (s *Server) disk(name string) disk { return disk(filepath.Join(s.dir, "sprites", name)) }

func (d disk) join(name string) string     { return filepath.Join(string(d), name) }
func (d disk) home() string                { return d.join("home") }
func (d disk) run() string                 { return d.join("run") }
func (d disk) mountPoint() string          { return d.join("root") }
func (d disk) record() string              { return d.join("sprite.json") }
func (d disk) checkpoint(id string) string { return d.join("checkpoint-" + id) }

func (d disk) format() error {
	return errors.Join(os.MkdirAll(d.home(), 0o755), os.MkdirAll(d.run(), 0o755), os.MkdirAll(d.mountPoint(), 0o755))
}

// copyTree replaces to with a copy of from. A running process can remove a
// file under cp, so a failed copy is tried again.
func copyTree(from, to string) (err error) {
	for range 3 {
		if err := removeTree(to); err != nil {
			return err
		}
		var out []byte
		if out, err = exec.Command("cp", "-a", "--reflink=auto", "--", from, to).CombinedOutput(); err == nil {
			return nil
		}
		err = fmt.Errorf("cp: %w: %s", err, out)
	}
	return err
}

// removeTree is os.RemoveAll for trees with read-only directories.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
