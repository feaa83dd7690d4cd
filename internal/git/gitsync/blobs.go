package gitsync

import (
	"context"
	"io"
	"sync"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// Blobs reads the content that the objects of a push or pull hold for
// each path. It is safe for concurrent use, and runs one git for each
// concurrent Offer. Open one for each transfer. The nil value has no content.
type Blobs struct {
	ctx      context.Context
	cancel   func()
	versions func() versionsByPath

	mu   sync.Mutex
	idle map[*repo][]*gitcmd.Objects
}

// OpenBlobs returns the Blobs of the last push to the workspace at root. It costs nothing until it is asked.
func OpenBlobs(ctx context.Context, root string) *Blobs {
	return newBlobs(ctx, func(into versionsByPath) { listBlobs(ctx, root, "", into) })
}

func newBlobs(ctx context.Context, list func(into versionsByPath)) *Blobs {
	b := &Blobs{idle: map[*repo][]*gitcmd.Objects{}}
	b.ctx, b.cancel = context.WithCancel(ctx)
	b.versions = sync.OnceValue(func() versionsByPath {
		versions := versionsByPath{}
		list(versions)
		return versions
	})
	return b
}

// listBlobs leaves out what it cannot list: those files are then sent whole.
func listBlobs(ctx context.Context, root, dir string, into versionsByPath) {
	r := newTask(ctx).openRepo(root, dir)
	for _, ch := range r.diff("", incomingRef) {
		if ch.ofSubmodule() {
			listBlobs(ctx, root, under(dir, ch.path), into)
		} else {
			into[under(dir, ch.path)] = Version{repo: r, entry: ch.to}
		}
	}
}

// Has reports whether there is content for path.
func (b *Blobs) Has(path string) bool { return b != nil && !b.versions()[path].Absent() }

// Prepare does nothing. With Offer, it makes Blobs a delta.Source.
func (*Blobs) Prepare(map[manifest.Hash]bool) {}

// Offer calls use for each of changes whose path has content of its new size, which the caller must verify.
func (b *Blobs) Offer(changes []manifest.Change, use func(i int, content io.Reader)) {
	byRepo := map[*repo][]int{}
	for i, c := range changes {
		if b.Has(c.Path) {
			r := b.versions()[c.Path].repo
			byRepo[r] = append(byRepo[r], i)
		}
	}
	for r, positions := range byRepo {
		ids := transform(positions, func(i int) string { return b.versions()[changes[i].Path].id })
		objects := b.take(r)
		// What cannot be read is sent whole.
		_ = objects.Each(ids, func(k int, object gitcmd.Object) error {
			if object.Size == changes[positions[k]].New.Size {
				use(positions[k], object.Content)
			}
			return nil
		})
		b.mu.Lock()
		b.idle[r] = append(b.idle[r], objects)
		b.mu.Unlock()
	}
}

// Close ends the git processes. No Offer may be in progress.
func (b *Blobs) Close() {
	if b != nil {
		b.cancel()
	}
}

func (b *Blobs) take(r *repo) *gitcmd.Objects {
	b.mu.Lock()
	defer b.mu.Unlock()
	if idle := b.idle[r]; len(idle) > 0 {
		b.idle[r] = idle[1:]
		return idle[0]
	}
	return r.Objects(b.ctx, r.env...)
}
