package gitsync

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"sync"
)

// Blobs reads the content that the objects of a push or pull hold for
// each path. It is safe for concurrent use, and runs one git for each
// concurrent Read. Open one for each transfer.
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

// OpenBlobs returns the Blobs of the last push to the workspace at root. It costs nothing until the first Read.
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
func (b *Blobs) Has(path string) bool { return b.blobs()[path].id != "" }

// Read calls use with the content for path, which the caller must verify, and
// returns its error. After any other error, ask for the file whole.
func (b *Blobs) Read(path string, use func(size int64, content io.Reader) error) error {
	blob, ok := b.blobs()[path]
	if !ok {
		return &fs.PathError{Op: "read from git", Path: path, Err: fs.ErrNotExist}
	}
	cat, err := b.take(blob.repo)
	if err != nil {
		return err
	}
	if err := cat.read(blob.id, use); err != nil {
		cat.close()
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.idle[blob.repo] = append(b.idle[blob.repo], cat)
	return nil
}

// Offer calls use with the content for path, if there is any of that size.
func (b *Blobs) Offer(path string, size int64, use func(io.Reader)) {
	_ = b.Read(path, func(found int64, content io.Reader) error {
		if found == size {
			use(content)
		}
		return nil
	})
}

// Close ends the git processes. No Read may be in progress.
func (b *Blobs) Close() {
	for _, cats := range b.idle {
		for _, cat := range cats {
			cat.close()
		}
	}
	clear(b.idle)
}

func (b *Blobs) take(r *repo) (*catFile, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cats := b.idle[r]; len(cats) > 0 {
		b.idle[r] = cats[:len(cats)-1]
		return cats[len(cats)-1], nil
	}
	return r.catFile(b.ctx)
}

func (r *repo) catFile(ctx context.Context) (*catFile, error) {
	// Git holds a blob below the threshold in memory, and streams any other.
	cmd := r.command(ctx, "-c", "core.bigFileThreshold=8m", "-c", "core.packedGitWindowSize=16m", "-c", "core.packedGitLimit=64m",
		"cat-file", "--batch=%(objectsize)")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &catFile{cmd, in, bufio.NewReaderSize(out, 64<<10)}, cmd.Start()
}

type catFile struct {
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func (c *catFile) read(id string, use func(int64, io.Reader) error) error {
	if _, err := fmt.Fprintln(c.in, id); err != nil {
		return err
	}
	var size int64
	if _, err := fmt.Fscanln(c.out, &size); err != nil {
		return fmt.Errorf("git has no object %s: %w", id, err)
	}
	content := io.LimitedReader{R: c.out, N: size}
	if err := use(size, &content); err != nil {
		return err
	}
	_, err := c.out.Discard(int(content.N) + len("\n"))
	return err
}

func (c *catFile) close() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
