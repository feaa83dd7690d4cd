package gitcmd

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Index is what an index file stages.
type Index struct {
	// Sum digests the entries without their stat data, which any `git status` may rewrite.
	Sum uint64
	// Unmerged reports conflicts.
	Unmerged bool
	// Unwatched holds the paths marked assume-unchanged or skip-worktree.
	Unwatched []string
	// Skipped holds the paths marked skip-worktree, which in a sparse index may be directories. Gitlinks holds the submodules.
	Skipped, Gitlinks []string

	// names holds each path and a NUL. complete reports that it lacks none.
	names    []byte
	complete bool
	// data is the file, and places says where each entry is in that and in names. Both are nil if git had to list it.
	data   []byte
	places []place
	idSize int
	// written is the file's time, in nanoseconds.
	written int64
}

var (
	indexes  memo[Index]
	listings memo[[]string]
)

func (r Repo) indexFile() string { return filepath.Join(r.GitDir, "index") }

// Index reads the index. It runs git only for a file that it cannot follow, such as a split one.
// Of one that git cannot read either, it gives only a Sum.
func (r Repo) Index() Index {
	index, _ := indexes.get(r.GitDir, func() (Index, []string, error) { return r.readIndex(), []string{r.indexFile()}, nil })
	return index
}

// Tracked returns the paths in the index, relative to the top and sorted as bytes. It runs git only
// for an index that is split, sparse, damaged or of a later version. The slice is shared: do not change it.
func (r Repo) Tracked(ctx context.Context) ([]string, error) {
	return listings.get(r.GitDir, func() (paths []string, sources []string, err error) {
		index := r.Index()
		if !index.complete {
			index.names, err = Output(ctx, r.Top, "ls-files", "-z", "--cached")
		}
		paths = strings.Split(string(index.names), "\x00")
		return paths[:len(paths)-1], []string{r.indexFile()}, err
	})
}

// Paths returns the path of each entry.
func (x Index) Paths() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range strings.SplitSeq(string(x.names), "\x00") {
			if name != "" && !yield(strings.TrimSuffix(name, "/")) {
				return
			}
		}
	}
}

func (r Repo) readIndex() Index {
	path := r.indexFile()
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Index{complete: os.IsNotExist(err)}
	}
	data, _ := os.ReadFile(path) // git says what is wrong, where that matters
	for _, idSize := range []int{20, 32} {
		if index, ok := parseIndex(data, idSize); ok {
			index.written = info.ModTime().UnixNano()
			return index
		}
	}
	if listing, err := Output(context.Background(), r.Top, "ls-files", "-z", "--stage", "-v"); err == nil {
		return parseListing(string(listing))
	}
	return Index{Sum: xxhash.Sum64(data)}
}

// parseListing reads records of the form "TAG MODE ID STAGE\tPATH". The tag
// is S for skip-worktree, and in lower case for assume-unchanged.
func parseListing(listing string) Index {
	index := Index{Sum: xxhash.Sum64String(listing), complete: true}
	for record := range strings.SplitSeq(listing, "\x00") {
		fields, path, ok := strings.Cut(record, "\t")
		if !ok || fields == "" {
			continue
		}
		index.names = append(append(index.names, path...), 0)
		index.Unmerged = index.Unmerged || !strings.HasSuffix(fields, " 0")
		if tag := fields[0]; tag == 'S' || tag >= 'a' {
			index.Unwatched = append(index.Unwatched, path)
		}
		if tag := fields[0]; tag == 'S' || tag == 's' {
			index.Skipped = append(index.Skipped, path)
		}
		if strings.HasPrefix(fields[1:], " 160000 ") {
			index.Gitlinks = append(index.Gitlinks, path)
		}
	}
	return index
}

// parseIndex follows gitformat-index(5), versions 2 to 4.
func parseIndex(data []byte, idSize int) (index Index, ok bool) {
	const (
		headerSize                             = 12
		assumeValid, extended, stage, nameMask = 0x8000, 0x4000, 0x3000, 0xfff
		skipWorktree                           = 0x4000
		gitlink                                = 0o160000
	)
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte("DIRC\x00\x00\x00")) || data[7] < 2 || data[7] > 4 {
		return index, false
	}
	compressed, rest, sum := data[7] == 4, data[headerSize:], xxhash.New()
	index.names, index.data, index.idSize = make([]byte, 0, len(data)/2), data, idSize
	var path []byte
	for range binary.BigEndian.Uint32(data[8:]) {
		at := statSize + idSize + 2
		if len(rest) < at+4 {
			return index, false
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		skipped := false
		if flags&extended != 0 {
			skipped = binary.BigEndian.Uint16(rest[at:])&skipWorktree != 0
			at += 2
		}
		dropped, width := len(path), 0
		if compressed {
			dropped, width = offsetVarint(rest[at:])
		}
		suffix, _, ended := bytes.Cut(rest[at+width:], []byte{0})
		end := at + width + len(suffix) + 1
		if !compressed {
			end = (end + 7) &^ 7
		}
		if !ended || end > len(rest) || dropped > len(path) {
			return index, false
		}
		if path = append(path[:len(path)-dropped], suffix...); min(len(path), nameMask) != int(flags&nameMask) {
			return index, false
		}
		index.places = append(index.places, place{entry: uint32(len(data) - len(rest)), name: uint32(len(index.names))})
		index.names = append(append(index.names, path...), 0)
		index.Unmerged = index.Unmerged || flags&stage != 0
		if skipped || flags&assumeValid != 0 {
			index.Unwatched = append(index.Unwatched, string(path))
		}
		if skipped {
			index.Skipped = append(index.Skipped, strings.TrimSuffix(index.Unwatched[len(index.Unwatched)-1], "/"))
		}
		if binary.BigEndian.Uint32(rest[modeAt:]) == gitlink {
			index.Gitlinks = append(index.Gitlinks, string(path))
		}
		_, _ = sum.Write(rest[modeAt : modeAt+4])
		_, _ = sum.Write(rest[statSize:end])
		rest = rest[end:]
	}
	index.Sum, index.complete = sum.Sum64(), true
	// Extensions and a checksum must fill the rest. "link" means that entries are kept in another file.
	for len(rest) >= idSize+8 && !bytes.HasPrefix(rest, []byte("link")) {
		// Only an extension in capitals leaves the meaning of the entries alone.
		index.complete = index.complete && 'A' <= rest[0] && rest[0] <= 'Z'
		rest = rest[min(len(rest), 8+int(binary.BigEndian.Uint32(rest[4:]))):]
	}
	return index, len(rest) == idSize
}

// offsetVarint decodes git's big-endian varint, of which a path's length needs at most three bytes.
func offsetVarint(data []byte) (value, width int) {
	for value = -1; width < min(len(data), 3); {
		b := data[width]
		value, width = (value+1)<<7|int(b&0x7f), width+1
		if b < 0x80 {
			break
		}
	}
	return value, width
}
