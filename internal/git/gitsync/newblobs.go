package gitsync

import (
	"io"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
)

// newBlob is content that the remote brings, with one of its paths.
type newBlob struct {
	id, path string
	size     int64
}

// newBlobs lists the content of staged, and of every commit of tips that is
// neither in the local HEAD nor on a remote-tracking branch of the user's.
func (p pair) newBlobs(tips []string, staged []change) []newBlob {
	var objects []string
	if len(tips) > 0 {
		objects = p.lines(revRange(tips, distinct(p.local.Head)),
			"rev-list", "--objects", "--missing=allow-promisor", "--stdin", "--not", "--exclude=sow/*", "--remotes")
	}
	for _, ch := range staged {
		if ch.writes() && !strings.Contains(ch.path, "\n") {
			objects = append(objects, ch.to.id+" "+ch.path)
		}
	}
	var blobs []newBlob
	for _, line := range p.describeObjects(objects, "%(objecttype) %(objectname) %(objectsize) %(rest)") {
		if f := strings.SplitN(line, " ", 4); f[0] == "blob" && validPath(f[3]) {
			size, _ := strconv.ParseInt(f[2], 10, 64)
			blobs = append(blobs, newBlob{f[1], f[3], size})
		}
	}
	return blobs
}

// starts returns as much of each blob as tells whether it is an LFS pointer.
func (r *repo) starts(blobs []newBlob) []string {
	return r.readObjects(transform(blobs, func(b newBlob) string { return b.id }), gitcmd.MaxLFSPointer)
}

// readObjects returns up to limit bytes of each object.
func (r *repo) readObjects(ids []string, limit int64) []string {
	contents := make([]string, len(ids))
	r.do(func() error {
		return r.objects.Each(ids, func(i int, object gitcmd.Object) error {
			content, err := io.ReadAll(io.LimitReader(object.Content, limit))
			contents[i] = string(content)
			return err
		})
	})
	return contents
}
