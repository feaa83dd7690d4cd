package gitcmd

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

// MaxLFSPointer is the size below which git-lfs reads a blob as a pointer.
const MaxLFSPointer = 1024

const lfsVersion = "version https://git-lfs.github.com/spec/"

// LFSPointer is what a commit holds in place of a file that git-lfs keeps.
type LFSPointer struct {
	// OID is the file's SHA-256, in hexadecimal.
	OID  string
	Size int64
}

// Blob returns p as git-lfs writes it.
func (p LFSPointer) Blob() []byte {
	return fmt.Appendf(nil, "%sv1\noid sha256:%s\nsize %d\n", lfsVersion, p.OID, p.Size)
}

// ParseLFSPointer reads a blob as git-lfs's docs/spec.md describes.
func ParseLFSPointer[T string | []byte](blob T) (p LFSPointer, ok bool) {
	if len(blob) >= MaxLFSPointer || !strings.HasPrefix(string(blob), lfsVersion) {
		return p, false
	}
	for line := range strings.Lines(string(blob)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "oid":
			p.OID = strings.TrimPrefix(value, "sha256:")
		case "size":
			p.Size, _ = strconv.ParseInt(value, 10, 64)
		}
	}
	return p, ValidLFSOID(p.OID) && p.Size > 0
}

// ValidLFSOID reports whether oid can name an object of git-lfs, and so a file in its store.
func ValidLFSOID(oid string) bool {
	return len(oid) == 2*sha256.Size && strings.Trim(oid, "0123456789abcdef") == ""
}
