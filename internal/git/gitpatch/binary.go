package gitpatch

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/zlib"

	"github.com/sow/sow/internal/git/gitcmd"
)

// objectID returns git's name for a version, by which `git apply` checks a binary patch.
func objectID(v Version) string {
	if !v.IsLeaf() {
		return strings.Repeat("00", sha1.Size)
	}
	return gitcmd.BlobID(sha1.New(), bytes.NewReader(v.content()), int64(len(v.content())))
}

// writeLiteral writes content deflated, in git's base 85, on lines that each start with their length.
func writeLiteral(out *strings.Builder, content []byte) {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	deflater, _ := zlib.NewWriterLevel(&deflated, zlib.BestSpeed)
	_, _ = deflater.Write(content)
	_ = deflater.Close()
	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		out.WriteByte(lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			var encoded [5]byte
			copy(padded[:], group)
			for i, value := 4, binary.BigEndian.Uint32(padded[:]); i >= 0; i, value = i-1, value/85 {
				encoded[i] = digits[value%85]
			}
			out.Write(encoded[:])
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
