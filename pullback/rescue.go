package pullback

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/prefix"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

//go:embed rescue.sh
var bundleScript string

// RescueOptions adjust a [Rescue].
type RescueOptions struct {
	// Dir is a new directory outside the workspace. Empty means one in sow's state directory, which sow never removes.
	Dir string
	// DryRun lists what would be saved.
	DryRun bool
}

// Rescued is the result of [Rescue].
type Rescued struct {
	Link   string      `json:"link"`
	DryRun bool        `json:"dry_run,omitempty"`
	Saved  []SavedWork `json:"saved"`
}

// SavedWork is one file that [Rescue] wrote.
type SavedWork struct {
	// File is on this machine, and Remote is the file or the repository in the remote workspace that it came from.
	File   Path `json:"file"`
	Remote Path `json:"remote"`
	// GitWork is set for a git bundle, and describes the work in it.
	GitWork []string `json:"git_work,omitempty"`
	// Next is the command that makes a bundle's work available.
	Next string `json:"next,omitempty"`
	// Warning is what the remote's git said of files that it could not add.
	Warning string `json:"warning,omitempty"`
}

// Rescue saves the remote's work that no pull brings home. It changes neither workspace.
//
// Each repository that has such work becomes a git bundle, with the branches
// branch/NAME, ref/NAME, stash/N and worktree/N. The last has what is staged in a worktree
// and then its files, as two commits on its HEAD. The branch lfs has any Git LFS objects.
// Withheld files are copied, and so are the displaced versions that only the remote has kept.
// The result is never nil: with an error, it lists what was saved before that.
func Rescue(ctx context.Context, l *Link, o RescueOptions) (*Rescued, error) {
	r := &rescue{link: l, result: Rescued{Link: l.Name(), DryRun: o.DryRun, Saved: []SavedWork{}}}
	err := r.chooseDir(o.Dir)
	if err == nil {
		err = r.run(ctx)
	}
	return &r.result, fault.Typed(err)
}

type rescue struct {
	link   *Link
	dir    string
	result Rescued
}

func (r *rescue) chooseDir(dir string) error {
	if dir == "" {
		name := r.link.Name() + time.Now().Format("-20060102-150405.000")
		r.dir = filepath.Join(session.Of(r.link).Host.StateDir, "rescued", name)
		return nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	r.dir = settings.RealPath(dir)
	if _, err := os.Lstat(r.dir); err == nil || manifest.Within(r.dir, r.link.Root()) {
		return fault.New(fault.Usage, "bad_directory", quote.Name(dir)+" exists, or is in the workspace",
			"name a new directory outside the workspace, or none")
	}
	return nil
}

func (r *rescue) run(ctx context.Context) error {
	left, err := findLeftovers(ctx, r.link)
	if err != nil {
		return err
	}
	// One repository that cannot be read must not keep the others from being saved.
	var failures []error
	for i, repo := range left.repos {
		if len(repo.OnlyThere()) > 0 {
			failures = append(failures, r.saveRepository(ctx, i, repo))
		}
	}
	if len(left.kept) > 0 {
		failures = append(failures, r.saveKept(ctx, left.kept))
	}
	work, err := Unpulled(ctx, r.link)
	for _, path := range work.Withheld {
		failures = append(failures, r.saveFile(ctx, path))
	}
	return errors.Join(append(failures, err)...)
}

func (r *rescue) saveRepository(ctx context.Context, n int, repo link.GitWork) error {
	name := "workspace"
	if repo.Path != "" {
		name = fmt.Sprint("nested-", n)
	}
	file := filepath.Join(r.dir, name+".bundle")
	saved := SavedWork{File: Path(file), Remote: cmp.Or(repo.Path, "."), GitWork: repo.OnlyThere()}
	saved.Next = "git clone " + quote.Word(file) + " " + quote.Word(filepath.Join(r.dir, name))
	// The remote may have only part of the history, so its bundle needs the rest from here.
	here := filepath.Join(r.link.Root(), string(repo.Path))
	if hasCounterpart(here, repo) {
		refs := "refs/heads/*:refs/remotes/rescued-" + time.Now().Format("20060102-150405") + "/*"
		git := "git -C " + quote.Word(here)
		if repo.Bare {
			git += " --git-dir=. --work-tree=." // its settings may name a working tree that is gone
		}
		saved.Next = git + " fetch --no-tags " + quote.Word(file) + " " + quote.Shell(refs)
	}
	bundle := seed.ExecOptions{Args: []string{"sh", "-c", bundleScript, "sow"}, Dir: "./" + string(repo.Path)}
	if repo.Bare {
		bundle.Env = []string{"GIT_DIR=.", "GIT_WORK_TREE=."}
	}
	for _, tree := range repo.Worktrees {
		bundle.Args = append(bundle.Args, string(tree.Path))
	}
	bundle.Stdin = strings.NewReader(strings.Join(repo.Refs, "\n"))
	return r.save(&saved, func(to io.Writer) error {
		complaints := prefix.Buffer{Limit: transport.MaxStderr}
		bundle.Stdout, bundle.Stderr = to, &complaints
		ran, err := seed.Exec(ctx, r.link, bundle)
		saved.Warning = strings.TrimSpace(string(complaints.Data))
		if err == nil && ran.Exit != 0 {
			return fault.New(fault.Failed, "rescue_failed",
				"git cannot save the remote's repository in "+quote.Name(string(saved.Remote))+": "+saved.Warning,
				"mend it there with `sow exec --no-push`, then run the same command again")
		}
		return err
	})
}

// hasCounterpart reports whether the local directory here, at the path of a remote repository, is that repository's own.
func hasCounterpart(here string, repo link.GitWork) bool {
	if repo.Bare {
		_, err := os.Lstat(filepath.Join(here, "objects"))
		return err == nil
	}
	_, err := os.Lstat(filepath.Join(here, ".git"))
	return err == nil && !repo.Nested
}

func (r *rescue) saveFile(ctx context.Context, path Path) error {
	return r.saveUnder("withheld", string(path), func(to io.Writer) error {
		_, err := seed.Read(ctx, r.link, string(path), to)
		return err
	})
}

// saveKept also puts the versions into the link's undo data, so that the remote knows them to be safe.
func (r *rescue) saveKept(ctx context.Context, versions []kept.Version) error {
	_, err := session.Of(r.link).Do(ctx, session.Mode{Connect: true}, func(ctx context.Context, op *session.Operation) error {
		op.Result.DryRun = r.result.DryRun
		if _, err := op.Remote.Greet(ctx); err != nil {
			return err
		}
		for i, version := range versions {
			err := r.saveUnder(fmt.Sprint("replaced-", i+1), version.Path, func(to io.Writer) error {
				return op.Remote.ReadKept([]kept.Key{version.Key}, op.RoomForKept(), func(next client.NextKept) error {
					_, err := next(to)
					return err
				})
			})
			if err != nil {
				return err
			}
		}
		if r.result.DryRun {
			return nil
		}
		return op.BringHome(ctx)
	})
	return err
}

// saveUnder saves a remote file in a subdirectory. The suffix keeps tools from acting on a file that the remote chose.
func (r *rescue) saveUnder(dir, path string, write func(io.Writer) error) error {
	if !manifest.ValidPath(path) {
		return outside(path)
	}
	return r.save(&SavedWork{File: Path(filepath.Join(r.dir, dir, path+".rescued")), Remote: Path(path)}, write)
}

// save writes a new, private file whole, or leaves none.
func (r *rescue) save(saved *SavedWork, write func(io.Writer) error) error {
	if !r.result.DryRun {
		path := string(saved.File)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(write(file), rootfs.Sync(file), file.Close()); err != nil {
			_ = os.Remove(path)
			return err
		}
	}
	r.result.Saved = append(r.result.Saved, *saved)
	return nil
}
