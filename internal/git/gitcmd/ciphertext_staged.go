package gitcmd

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sow/sow/internal/fs/rootfs"
)

// Decrypted finds the working files that are plaintext, while the index holds ciphertext for them.
// It asks no attribute, and so also knows a file that was moved out of its filter's reach. It is safe for concurrent use.
type Decrypted struct {
	objects *Objects
	asked   atomic.Int32
	// verbatim has the paths whose blobs are as large as their files were, which no ciphertext is.
	verbatim func() map[string]bool
}

// Decrypted returns the finder for the index as it is now. It costs nothing until it is asked.
func (o *Objects) Decrypted() *Decrypted {
	return &Decrypted{objects: o, verbatim: sync.OnceValue(func() map[string]bool { return o.repo.verbatim(o.ctx) })}
}

// Has takes a path from the repository's top.
func (d *Decrypted) Has(path string) (bool, error) {
	// A push asks about a few files. A seed asks about all, and is spared reading their blobs.
	const few, startSize = 256, 4 << 10
	if d.asked.Add(1) > few && d.verbatim()[path] {
		return false, nil
	}
	blob, err := d.objects.readStart(":0:"+path, startSize)
	if err != nil || !IsCiphertext(string(blob)) {
		return false, err
	}
	working, err := rootfs.ReadStart(filepath.Join(d.objects.repo.Top, path), syscall.O_NOFOLLOW, startSize)
	if rootfs.Exhausted(err) {
		return false, err
	}
	return err == nil && !IsCiphertext(string(working)), nil
}

// readStart returns the first bytes of an object, or none if git lacks it.
func (o *Objects) readStart(name string, limit int64) (start []byte, err error) {
	const worthReadingPast = 1 << 20
	err = o.Each([]string{name}, func(_ int, object Object) (err error) {
		if start, err = io.ReadAll(io.LimitReader(object.Content, limit)); err == nil && object.Size > worthReadingPast {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) || errors.Is(err, ErrNoObject) {
		return start, nil
	}
	return start, err
}

// errEnough ends git, which is sooner started again than read to the end of a large object.
var errEnough = errors.New("enough was read")

// verbatim returns the tracked paths whose blob has the size that git saw the working file have. It leaves out any that it cannot tell.
func (r Repo) verbatim(ctx context.Context) map[string]bool {
	index := r.Index()
	tracked, _ := r.Tracked(ctx)
	var paths []string
	var entries []IndexEntry
	var ids strings.Builder
	for _, path := range tracked {
		if entry, _ := index.Entry(path); entry.ID != "" {
			paths, entries = append(paths, path), append(entries, entry)
			ids.WriteString(entry.ID + "\n")
		}
	}
	cmd := Command(ctx, r.Top, "cat-file", "--buffer", "--batch-check=%(objectsize)")
	cmd.Stdin = strings.NewReader(ids.String())
	cmd.Env = append(cmd.Env, "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=")
	out, err := output(ctx, cmd)
	sizes := strings.Split(string(out), "\n")
	if err != nil || len(sizes) != len(paths)+1 {
		return nil
	}
	same := make(map[string]bool, len(paths))
	for i, path := range paths {
		size, err := strconv.ParseInt(sizes[i], 10, 64)
		same[path] = err == nil && entries[i].HasSize(size)
	}
	return same
}
