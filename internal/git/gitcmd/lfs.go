package gitcmd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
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

// LFSPointerTo returns the pointer that git-lfs makes of content.
func LFSPointerTo(content io.Reader) (LFSPointer, error) {
	id := sha256.New()
	size, err := io.Copy(id, content)
	return LFSPointer{OID: hex.EncodeToString(id.Sum(nil)), Size: size}, err
}

// LFSStore is the directory in which git-lfs keeps a repository's objects.
type LFSStore string

// LFSStore returns the repository's, given its settings.
func (r Repo) LFSStore(settings map[string]string) LFSStore {
	dir := cmp.Or(settings["lfs.storage"], "lfs")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.CommonDir, dir)
	}
	return LFSStore(filepath.Join(dir, "objects"))
}

// File returns where the object of a pointer is, if the store has it.
func (s LFSStore) File(p LFSPointer) string {
	return filepath.Join(string(s), p.OID[:2], p.OID[2:4], p.OID)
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
