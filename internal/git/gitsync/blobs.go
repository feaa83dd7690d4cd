package gitsync

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/sow/sow/manifest"
)

// Blobs reads the content that the objects of a push or pull hold for
// each path. It is safe for concurrent use, and runs one git for each
// concurrent Offer. Open one for each transfer. The nil value has no content.
type Blobs struct {
	ctx   context.Context
	blobs func() map[string]blob

	mu   sync.Mutex
	idle map[*repo][]*catFile
}

type blob struct {
	repo *repo
	id   string
}

// OpenBlobs returns the Blobs of the last push to the workspace at root. It costs nothing until it is asked.
func OpenBlobs(ctx context.Context, root string) *Blobs {
	return newBlobs(ctx, func(into map[string]blob) { listBlobs(ctx, root, "", into) })
}

func newBlobs(ctx context.Context, list func(into map[string]blob)) *Blobs {
	return &Blobs{ctx: ctx, idle: map[*repo][]*catFile{}, blobs: sync.OnceValue(func() map[string]blob {
		blobs := map[string]blob{}
		list(blobs)
		return blobs
	})}
}

// listBlobs leaves out what it cannot list: those files are then sent whole.
func listBlobs(ctx context.Context, root, dir string, into map[string]blob) {
	r, err := openRepo(ctx, root, dir)
	if err != nil {
		return
	}
	entries, _ := r.diff(ctx, "", incomingRef)
	for _, e := range entries {
		if e.to.mode == modeGitlink {
			listBlobs(ctx, root, under(dir, e.path), into)
		} else {
			into[under(dir, e.path)] = blob{r, e.to.id}
		}
	}
}

// Has reports whether there is content for path.
func (b *Blobs) Has(path string) bool { return b != nil && b.blobs()[path].id != "" }

// Prepare does nothing. With Offer, it makes Blobs a delta.Source.
func (*Blobs) Prepare(map[manifest.Hash]bool) {}

// Offer calls use for each of changes whose path has content of its new size, which the caller must verify.
func (b *Blobs) Offer(changes []manifest.Change, use func(i int, content io.Reader)) {
	byRepo := map[*repo][]int{}
	for i, c := range changes {
		if b.Has(c.Path) {
			r := b.blobs()[c.Path].repo
			byRepo[r] = append(byRepo[r], i)
		}
	}
	for r, positions := range byRepo {
		for some := range slices.Chunk(positions, atOnce) {
			ids := make([]string, len(some))
			for k, i := range some {
				ids[k] = b.blobs()[changes[i].Path].id
			}
			b.read(r, ids, func(k int, size int64, content io.Reader) error {
				if size == changes[some[k]].New.Size {
					use(some[k], content)
				}
				return nil
			})
		}
	}
}

// read passes over what follows a failure: those files are then sent whole.
func (b *Blobs) read(r *repo, ids []string, use func(int, int64, io.Reader) error) {
	cat := b.take(r)
	_ = cat.read(ids, use)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.idle[r] = append(b.idle[r], cat)
}

// Close ends the git processes. No Offer may be in progress.
func (b *Blobs) Close() {
	if b == nil {
		return
	}
	for _, cats := range b.idle {
		for _, cat := range cats {
			cat.close()
		}
	}
	clear(b.idle)
}

func (b *Blobs) take(r *repo) *catFile {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cats := b.idle[r]; len(cats) > 0 {
		b.idle[r] = cats[:len(cats)-1]
		return cats[len(cats)-1]
	}
	return r.catFile(b.ctx)
}
