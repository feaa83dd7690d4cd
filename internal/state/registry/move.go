package registry

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
)

// Formerly returns the workspace that was linked at an absolute path, which need not exist any more.
func Formerly(stateDir, root string) (Workspace, error) {
	w := workspaceOf(stateDir, root)
	if len(w.Names()) == 0 {
		return w, fault.New(fault.Usage, link.CodeNoLink, quote.Name(root)+" has no links",
			"name the path that the workspace had; `sow gc --dry-run` lists those that sow knows")
	}
	return w, nil
}

// TakeLinks moves all the state of another workspace to w, which must have no links.
func (w Workspace) TakeLinks(ctx context.Context, from Workspace) error {
	unlock, err := durable.Lock(ctx, from.LockPath(), nil)
	if err != nil {
		return err
	}
	defer unlock()
	if err := w.RefuseLinked(); err != nil {
		return err
	}
	if err := os.RemoveAll(w.Dir); err != nil {
		return err
	}
	// This one step moves them: a link takes its root from where it is kept.
	if err := os.Rename(from.Dir, w.Dir); err != nil {
		return err
	}
	for _, name := range w.Names() {
		if l, loadErr := w.Load(name); loadErr == nil {
			err = errors.Join(err, l.Save())
		}
	}
	return errors.Join(err, durable.SyncDir(filepath.Dir(w.Dir)))
}

// RefuseLinked returns the error for moving links to a workspace that has its own, or nil.
func (w Workspace) RefuseLinked() error {
	if len(w.Names()) == 0 {
		return nil
	}
	return fault.New(fault.Refused, "already_linked", quote.Name(w.Root)+" has links of its own; nothing was changed",
		"see them with `sow link list`; the others can move here once these are forgotten")
}

// relocate makes root the link's, and takes along the settings that name files in the old one.
func (l *Link) relocate(root string) {
	follow := func(path *string) {
		if rel, err := filepath.Rel(l.Root, *path); err == nil && filepath.IsLocal(rel) {
			*path = filepath.Join(root, rel)
		}
	}
	follow(&l.Settings.Config)
	for i := range l.Settings.Secrets {
		follow(&l.Settings.Secrets[i].Local)
	}
	l.Root = root
}

// former is a workspace with links, and the directory that it was last seen to be.
type former struct {
	Workspace
	directory identity.File
}

// is reports that the directory at root is the very one that the workspace was.
func (f former) is(root string) bool {
	return f.directory.Birth != 0 && f.directory == identity.At(root)
}

func (f former) gone() bool {
	_, err := os.Lstat(f.Root)
	return errors.Is(err, fs.ErrNotExist)
}

// movedTo reports that the workspace is at root now, and at its old path no longer, unless that is root in another spelling.
func (f former) movedTo(root string) bool {
	if f.is(root) && f.gone() {
		return true
	}
	if !strings.EqualFold(f.Root, root) {
		return false
	}
	now, _ := identity.RealPath(f.Root)
	return now == root
}

// finder looks for workspaces, and follows those that were renamed.
type finder struct {
	// formers is read only if a directory has no links under its own name.
	formers func() []former
}

func newFinder(stateDir string) finder {
	return finder{sync.OnceValue(func() []former {
		var all []former
		for _, w := range All(stateDir) {
			if w.Root == "" {
				continue
			}
			f := former{Workspace: w}
			for _, name := range w.Names() {
				if places, err := (&Link{Dir: w.LinkDir(name)}).Places(); err == nil && places.Root.Birth >= f.directory.Birth {
					f.directory = places.Root.File
				}
			}
			all = append(all, f)
		}
		return all
	})}
}

// linked reports whether w has links, which it takes over if it was renamed since they were made.
func (f finder) linked(w Workspace) (bool, error) {
	if len(w.Names()) > 0 {
		return true, nil
	}
	i := slices.IndexFunc(f.formers(), func(old former) bool { return old.movedTo(w.Root) })
	if i < 0 {
		return false, nil
	}
	// A command that began before the rename may still have the lock.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := w.TakeLinks(ctx, f.formers()[i].Workspace)
	if len(w.Names()) > 0 {
		return true, nil
	}
	return false, err
}

// moveAdvice returns the step for a directory that may be a linked workspace under a new name, or "".
func (f finder) moveAdvice(dir string) string {
	likely := []func(former) bool{
		func(old former) bool { return old.is(dir) },
		func(old former) bool {
			near := filepath.Base(old.Root) == filepath.Base(dir) || filepath.Dir(old.Root) == filepath.Dir(dir)
			return near && old.gone()
		},
	}
	for _, test := range likely {
		if i := slices.IndexFunc(f.formers(), test); i >= 0 {
			old := f.formers()[i].Root
			return "; if this is " + quote.Name(old) + " under a new name, `sow link move " + quote.Word(old) + "` brings its links"
		}
	}
	return ""
}
