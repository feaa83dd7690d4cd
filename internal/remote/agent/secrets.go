package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

const secretPerm = 0o600

func (s *server) secrets(_ context.Context, m *protocol.Secrets) error {
	places := make(protocol.Places, len(m.Paths))
	for i, path := range m.Paths {
		var err error
		if places[i], err = s.place(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			places[i].Obstacle = err.Error()
		}
	}
	return s.peer.Put(protocol.KindSecrets, &places)
}

func (s *server) place(path string) (place protocol.Place, err error) {
	if s.workspace == nil && !anchored(path) {
		return place, nil
	}
	root, below, err := s.openPlace(path, anchored(path), false)
	if err != nil {
		return place, err
	}
	defer root.Close()
	file, info, err := openFile(root, below)
	if err != nil {
		return place, err
	}
	defer file.Discard()
	_, missing := s.exclusion(path)
	place.Exposed = info.Perm != secretPerm || missing != ""
	place.Hash, err = file.Sum(info.Size)
	return place, err
}

// openPlace returns the tree that a file is confined to, and its path there: the
// workspace, or for a secret that lies elsewhere, its directory.
func (s *server) openPlace(path string, elsewhere, create bool) (root *rootfs.Root, below string, err error) {
	if !elsewhere {
		if _, err = s.locate(""); err == nil {
			root, err = rootfs.Open(s.root)
		}
		return root, path, err
	}
	full, err := fromHome(path)
	if err != nil {
		return nil, "", err
	}
	if rel, err := filepath.Rel(resolved(s.root), resolved(full)); err == nil && filepath.IsLocal(rel) {
		// No rule would keep it from being pulled.
		return nil, "", fault.New(fault.Usage, "usage", "it lies in the workspace, so name it as "+quote.Name(rel),
			"give --secret a REMOTE that is relative to the workspace")
	}
	if create {
		if err := os.MkdirAll(filepath.Dir(full), 0o700); err != nil {
			return nil, "", err
		}
	}
	root, err = rootfs.Open(filepath.Dir(full))
	return root, filepath.Base(full), err
}

// resolved follows the symlinks in as much of an absolute path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil || path == "/" {
		return target
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

// exclusion returns the info/exclude of the repository that holds a secret, and the line that it lacks, if any.
func (s *server) exclusion(path string) (file, missing string) {
	for dir := path; dir != "" && !anchored(path); {
		dir, _ = manifest.Split(dir)
		repo, ok := gitcmd.At(filepath.Join(s.root, dir))
		if !ok {
			continue
		}
		file = filepath.Join(repo.CommonDir, "info", "exclude")
		line := ignore.Literal(strings.TrimPrefix(path[len(dir):], "/"))
		if lines, _ := os.ReadFile(file); slices.Contains(strings.Split(string(lines), "\n"), line) {
			return file, ""
		}
		return file, line
	}
	return "", ""
}

// hideFromGit keeps `git add -A` from taking a secret.
func (s *server) hideFromGit(path string) error {
	name, missing := s.exclusion(path)
	if missing == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + missing + "\n")
	return errors.Join(err, file.Close())
}
