// Package ignore decides which paths of a workspace are selected: git's rules
// and index first, then sow's own patterns and the secret filter. A scanner
// walks down from Rules.Root and asks each Dir about its entries.
package ignore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
)

// MaxFileSize is the size of the largest ignore file. A scanner need read only
// one byte more: a larger file makes Rules.Err fail.
const MaxFileSize = 4 << 20

// The sources of rules that are not files.
const (
	excludeSource   = "exclude"
	includeSource   = "include"
	inheritedSource = "inherited"
	secretSource    = "secret"
)

// Options is the part of a selection that does not come from the tree.
type Options struct {
	// All turns off ignore files and the secret filter. Exclude still applies.
	All bool
	// Exclude and Include are in gitignore syntax. An include beats ignore
	// files, but neither an exclude nor the secret filter.
	Exclude, Include []string
	// Secrets has the [Literal] of each file that is sent beside the sync. Copies of those are secrets.
	Secrets []string
	// Inherited is the host's Rules.Inherited, and applies only with Remote.
	Inherited []string
	// Remote never runs git, selects secrets even if they are ignored, and reads
	// neither the directories above the root nor the machine's global excludes.
	Remote bool
	// OnDemand asks git only when a decision needs it, for a caller that makes few.
	OnDemand bool
}

// Rules is the selection of one workspace, for one scan: it does not notice
// later changes to git's index or settings. It is safe for concurrent use.
type Rules struct {
	ctx              context.Context
	root             string
	options          Options
	exclude, include layer
	// named has Options.Secrets.
	named layer
	// above is git's view of the root, before the root's own .gitignore.
	above   func() gitView
	failure atomic.Pointer[error]
}

// Open starts to ask git about root and returns at once. ctx must outlive the
// use of the Rules; ending it stops any git that is still running.
func Open(ctx context.Context, root string, o Options) (*Rules, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	r := &Rules{ctx: ctx, root: root, options: o}
	if r.exclude, err = compileOption(excludeSource, o.Exclude); err != nil {
		return nil, err
	}
	if r.include, err = compileOption(includeSource, o.Include); err != nil {
		return nil, err
	}
	if !o.All && !o.Remote {
		if r.named, err = compileOption(secretSource, o.Secrets); err != nil {
			return nil, err
		}
	}
	find := gitcmd.Find
	if o.Remote {
		find = gitcmd.At
	}
	at, ok := find(root)
	if !ok {
		at = gitcmd.Repo{Top: root}
	}
	index := r.index(at)
	r.above = sync.OnceValue(func() gitView { return r.descend(r.openRepository(at, index)) })
	if !o.Remote && !o.All && !o.OnDemand {
		go r.above()
		go func() { _, _ = index() }() // its error counts once a decision needs the answer
	}
	return r, nil
}

// descend applies the .gitignore files from the repository's top down to the root.
func (r *Rules) descend(repo *repository) gitView {
	view, dir := repo.top(), repo.Top
	for name := range strings.FieldsFuncSeq(strings.TrimPrefix(r.root, repo.Top), func(c rune) bool { return c == '/' }) {
		view.rules = view.rules.push(r.readLayer(filepath.Join(dir, ".gitignore"), syscall.O_NOFOLLOW, repo.fold))
		attributes := filepath.Join(dir, ".gitattributes")
		r.loadFilters(&view, attributes, r.readFile(attributes, syscall.O_NOFOLLOW))
		view, dir = view.enter(view.spelling(name, lower(name))), filepath.Join(dir, name)
	}
	if view.ignored != nil && !repo.tracksBelow(view.prefix) {
		// The user chose a directory that is no part of the repository around it.
		alone := gitcmd.Repo{Top: r.root}
		own := r.openRepository(alone, r.index(alone)).top()
		own.filters, own.ownFilters = view.filters, view.ownFilters
		return own
	}
	return view
}

// Err reports why the decisions so far cannot be trusted: git failed, or an
// ignore file is unreadable or too large. From then on nothing is selected.
// Having no git at all is not an error.
func (r *Rules) Err() error {
	if err := r.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// FollowsLinks reports whether a .sowignore that is a symlink is to be read, and fail the scan if it cannot be.
func (r *Rules) FollowsLinks() bool { return !r.options.Remote }

func (r *Rules) fail(err error) { r.failure.CompareAndSwap(nil, &err) }

// ReadsFiles reports whether Root and Enter look at more of their Files than HasGit.
func (r *Rules) ReadsFiles() bool { return !r.options.All }

// Inherited returns the rules that come from outside the tree (global excludes,
// info/exclude and .gitignore files above the root), rewritten for the root.
func (r *Rules) Inherited() []string {
	if r.options.All {
		return nil
	}
	view := r.above()
	if view.ignored != nil {
		return []string{"*"}
	}
	var lines []string
	for _, l := range view.rules {
		for _, c := range l.all() {
			lines = append(lines, c.rule.from(c.step))
		}
	}
	return lines
}

// Root returns the workspace's top directory.
func (r *Rules) Root(f Files) *Dir {
	d := &Dir{rules: r, exclude: r.exclude, include: r.include, named: r.named}
	if !r.options.All {
		d.secrets = secretsAt(r.root)
	}
	d.git = r.above()
	d.load(f)
	return d
}

// readLayer reads an ignore file that the scanner does not see.
func (r *Rules) readLayer(path string, openFlags int, fold bool) layer {
	return r.parseLayer(strings.TrimPrefix(path, r.root+"/"), r.readFile(path, openFlags), fold)
}

// readFile returns nil for a file that is not there.
func (r *Rules) readFile(path string, openFlags int) []byte {
	if r.options.All {
		return nil
	}
	content, err := rootfs.ReadStart(path, openFlags, MaxFileSize+1)
	for _, absent := range []error{fs.ErrNotExist, syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP} {
		if errors.Is(err, absent) {
			return nil
		}
	}
	// Git goes on without a global file that it may not read, as under another user's HOME.
	if err != nil && (openFlags != 0 || !errors.Is(err, fs.ErrPermission)) {
		r.fail(fault.From(err))
	}
	return content
}

// parseLayer reads one of git's ignore files. One that is saved in a way that git cannot read counts all the same.
func (r *Rules) parseLayer(source string, content []byte, fold bool) layer {
	if r.tooLarge(source, content) {
		return layer{}
	}
	return newLayer(source, Lines(Text(content)), fold)
}

// tooLarge fails the rules for a file past [MaxFileSize].
func (r *Rules) tooLarge(source string, content []byte) bool {
	if len(content) > MaxFileSize {
		r.fail(fault.New(fault.Failed, "ignore_file_too_large",
			fmt.Sprintf("%s is larger than %d MiB", source, MaxFileSize>>20),
			"shorten it, for example with patterns in place of single names"))
	}
	return len(content) > MaxFileSize
}
