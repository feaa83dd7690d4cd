package gitsync

import (
	"context"
	"io"
	"strconv"
	"strings"
)

// newBlob is content that the remote brings, with one of its paths.
type newBlob struct {
	id, path string
	size     int64
}

// newBlobs lists the content of staged, and of every commit of tips that is
// neither in the local HEAD nor on a remote-tracking branch of the user's.
func (p pair) newBlobs(ctx context.Context, tips []string, staged []change) ([]newBlob, error) {
	var objects []string
	if len(tips) > 0 {
		var err error
		if objects, err = p.lines(ctx, each("", tips, "\n")+each("^", distinct(p.local.Head), "\n"),
			"rev-list", "--objects", "--missing=allow-promisor", "--stdin", "--not", "--exclude=sow/*", "--remotes"); err != nil {
			return nil, err
		}
	}
	for _, ch := range staged {
		if ch.to.id != "" && !strings.Contains(ch.path, "\n") {
			objects = append(objects, ch.to.id+" "+ch.path)
		}
	}
	if len(objects) == 0 {
		return nil, nil
	}
	lines, err := p.lines(ctx, each("", objects, "\n"), "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)")
	var blobs []newBlob
	for _, line := range lines {
		if f := strings.SplitN(line, " ", 4); f[0] == "blob" && validPath(f[3]) {
			size, _ := strconv.ParseInt(f[2], 10, 64)
			blobs = append(blobs, newBlob{f[1], f[3], size})
		}
	}
	return blobs, err
}

// starts returns the first maxPointer bytes of each blob.
func (r *repo) starts(ctx context.Context, blobs []newBlob) ([]string, error) {
	cat := r.catFile(ctx)
	defer cat.close()
	var ids, starts []string
	for _, b := range blobs {
		ids = append(ids, b.id)
	}
	err := cat.read(ids, func(_ int, _ int64, content io.Reader) error {
		start, err := io.ReadAll(io.LimitReader(content, maxPointer))
		starts = append(starts, string(start))
		return err
	})
	return starts, err
}
