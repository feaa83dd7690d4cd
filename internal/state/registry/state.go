// Package registry keeps the host's state: which workspaces have which links, and
// for each link its settings, open intent and pending decisions.
package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// StateDir returns the absolute state directory: dir, or if that is empty, the user's.
func StateDir(dir string) (string, error) {
	if dir == "" {
		dir = os.Getenv("SOW_STATE_DIR")
	}
	if base := os.Getenv("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(base) {
		dir = filepath.Join(base, "sow")
	}
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fault.New(fault.Failed, "no_state_dir", "there is no home directory to keep state in", "set SOW_STATE_DIR")
		}
		dir = filepath.Join(home, ".local", "state", "sow")
	}
	return filepath.Abs(dir)
}

// Workspace is a local directory, and the state of its links.
type Workspace struct {
	// Root is the directory's real path.
	Root string
	// Dir holds the lock, the hash cache, the store and the links.
	Dir string
}

func workspacesDir(stateDir string) string { return filepath.Join(stateDir, "workspaces") }

// At returns the workspace whose root is dir, whether or not it has links. If dir was renamed, they follow it.
func At(stateDir, dir string) (Workspace, error) {
	w, err := Named(stateDir, dir)
	if err == nil {
		_, err = newFinder(stateDir).linked(w)
	}
	return w, err
}

// Named returns the workspace that the real path of dir stands for.
func Named(stateDir, dir string) (Workspace, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = identity.RealPath(root)
	}
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(root)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Workspace{}, fault.New(fault.Usage, "no_directory", quote.Name(dir)+" does not exist", "name an existing directory")
	case err != nil:
		return Workspace{}, err
	case !info.IsDir():
		return Workspace{}, fault.New(fault.Usage, "no_directory", quote.Name(dir)+" is not a directory",
			"name the directory that holds it")
	}
	return workspaceOf(stateDir, root), nil
}

func workspaceOf(stateDir, root string) Workspace {
	return Workspace{Root: root, Dir: filepath.Join(workspacesDir(stateDir), manifest.Sum([]byte(root)).String()[:24])}
}

// Find returns the nearest workspace with a link, from dir upward.
func Find(stateDir, dir string) (Workspace, error) {
	start, err := Named(stateDir, dir)
	if err != nil {
		return start, err
	}
	finder := newFinder(stateDir)
	for w := start; ; w = workspaceOf(stateDir, filepath.Dir(w.Root)) {
		if linked, err := finder.linked(w); linked || err != nil {
			return w, err
		}
		if w.Root == filepath.Dir(w.Root) {
			const next = "run `sow seed . TARGET` first, or `sow pull --adopt --target TARGET` to recover work from a remote"
			return start, fault.New(fault.Usage, link.CodeNoLink, quote.Name(start.Root)+" is not in a linked workspace",
				next+finder.moveAdvice(start.Root))
		}
	}
}

// All returns every workspace that has state. Root is empty for one with no readable link.
func All(stateDir string) []Workspace {
	entries, _ := os.ReadDir(workspacesDir(stateDir))
	workspaces := make([]Workspace, len(entries))
	for i, entry := range entries {
		w := &workspaces[i]
		w.Dir = filepath.Join(workspacesDir(stateDir), entry.Name())
		for _, name := range w.Names() {
			if l, err := w.Load(name); err == nil {
				w.Root = l.Root
			}
		}
	}
	return workspaces
}

// LockPath returns the file whose lock covers all the workspace's links.
func (w Workspace) LockPath() string { return filepath.Join(w.Dir, "lock") }

// StoreDir returns the directory of the store that the links share.
func (w Workspace) StoreDir() string { return filepath.Join(w.Dir, "store") }

// LinkDir returns the directory of a link's state.
func (w Workspace) LinkDir(name string) string { return filepath.Join(w.Dir, "links", name) }

// Names returns the names of the links, sorted.
func (w Workspace) Names() []string { return slices.Sorted(w.names) }

// names yields them in no order, and reads no more of the directory than it must.
func (w Workspace) names(yield func(string) bool) {
	const batch = 64
	dir, err := os.Open(w.LinkDir(""))
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(batch)
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(w.LinkDir(name), linkFile)); err == nil && !yield(name) {
				return
			}
		}
	}
}

// HasOther reports whether there is a link beside the named one. Its cost does not grow with their number.
func (w Workspace) HasOther(name string) bool {
	for other := range w.names {
		if other != name {
			return true
		}
	}
	return false
}

// Links returns all the links.
func (w Workspace) Links() ([]*Link, error) {
	var links []*Link
	for _, name := range w.Names() {
		l, err := w.Load(name)
		if err != nil {
			return nil, err
		}
		links = append(links, l)
	}
	return links, nil
}

// Choose returns the name of the link that choice names, or the only one if choice is empty.
func (w Workspace) Choose(choice string) (string, error) {
	names := w.Names()
	if choice == "" && len(names) == 1 {
		return names[0], nil
	}
	if choice == "" {
		return "", fault.New(fault.Usage, link.CodeSeveralLinks, fmt.Sprintf("this workspace has %d links", len(names)),
			"choose one with --target: "+strings.Join(names, ", "))
	}
	for _, name := range names {
		if l, err := w.Load(name); name == choice || err == nil && l.Target == choice {
			return name, nil
		}
	}
	return "", fault.New(fault.Usage, link.CodeNoLink, "this workspace has no link "+quote.Name(choice),
		"choose one with --target: "+strings.Join(names, ", "))
}
