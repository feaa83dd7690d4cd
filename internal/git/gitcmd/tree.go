package gitcmd

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"
)

// Tree is what a commit holds below a directory, by paths from that directory.
type Tree struct {
	Blobs map[string]Blob
	// Submodules has the commit of each.
	Submodules map[string]string
}

// ListTree returns what a commit holds below dir, which may be anywhere in a working tree.
func ListTree(ctx context.Context, dir, commit string) (Tree, error) {
	tree := Tree{Blobs: map[string]Blob{}, Submodules: map[string]string{}}
	out, err := Output(ctx, dir, "--no-replace-objects", "ls-tree", "-r", "-z", "--end-of-options", commit)
	if err != nil {
		return tree, err
	}
	for record := range strings.SplitSeq(string(out), "\x00") {
		head, path, _ := strings.Cut(record, "\t")
		switch f := strings.Fields(head); {
		case len(f) != 3:
		case f[1] == "commit":
			tree.Submodules[path] = f[2]
		default:
			tree.Blobs[path] = Blob{ID: f[2], Executable: f[0] == "100755", Symlink: f[0] == "120000"}
		}
	}
	return tree, nil
}

// Holds reports whether content, which has the given size, is the blob's, byte for byte.
func (b Blob) Holds(content io.Reader, size int64) bool {
	algorithm := sha1.New()
	if len(b.ID) == hex.EncodedLen(sha256.Size) {
		algorithm = sha256.New()
	}
	return BlobID(algorithm, content, size) == b.ID
}

// BlobID returns git's name for content of the given size, or "" if that cannot be read.
func BlobID(algorithm hash.Hash, content io.Reader, size int64) string {
	fmt.Fprintf(algorithm, "blob %d\x00", size)
	if _, err := io.CopyBuffer(algorithm, content, make([]byte, min(size+1, 256<<10))); err != nil {
		return ""
	}
	return hex.EncodeToString(algorithm.Sum(nil))
}
