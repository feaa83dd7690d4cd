package kept

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// A remote keeps versions for Retention, up to MaxBytes or a tenth of its free space.
const (
	Retention = 30 * 24 * time.Hour
	MaxBytes  = 1 << 30
)

// Limit returns how many bytes a remote may keep on the disk that dir is on.
func Limit(dir rootfs.Dir) int64 {
	free, err := dir.Free()
	if err != nil {
		return MaxBytes
	}
	return min(MaxBytes, free/10)
}

func diskUse(size int64) int64 {
	const block = 4 << 10
	return (size/block + 1) * block
}

// Overdue returns those of the unique versions that must go to the host now: the late
// writes, the expired, and all if they take half of the limit, so that none ever blocks a write.
func Overdue(unique []Version, limit int64, now time.Time) []Version {
	if Size(unique) > limit/2 {
		return unique
	}
	return slices.DeleteFunc(unique, func(v Version) bool { return !v.Late && now.Sub(time.Unix(0, v.since)) < Retention })
}

// Size returns the disk that versions take.
func Size(versions []Version) (size int64) {
	for _, v := range versions {
		size += diskUse(v.Size)
	}
	return size
}

// WasWritten reports whether a listed version was displaced by the given content of its path, which the host therefore sent.
func WasWritten(versions []Version, path string, content manifest.Hash) bool {
	return slices.ContainsFunc(versions, func(v Version) bool { return v.Path == path && v.successor == content })
}

// Listed returns the entries of the index.
func (s Store) Listed() ([]Version, error) {
	x, err := s.read()
	return x.versions, err
}

// candidate is a kept file, as eviction sees it.
type candidate struct {
	name      string
	size      int64
	displaced time.Time
	origin    Origin
}

// evictions picks the files that go, so that the rest fit limit and none has expired.
// A unique one always stays. It also returns the size of what stays.
func evictions(files []candidate, limit int64, now time.Time) (evicted []string, left int64) {
	// One that could not fit alone goes first, since no other makes room for it.
	rank := func(f candidate) int {
		if f.size > limit || now.Sub(f.displaced) > Retention {
			return -1
		}
		return int(f.origin)
	}
	slices.SortFunc(files, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.displaced.Compare(b.displaced))
	})
	for _, f := range files {
		left += f.size
	}
	for _, f := range files {
		if f.origin != Unique && (rank(f) < 0 || left > limit) {
			evicted = append(evicted, f.name)
			left -= f.size
		}
	}
	return evicted, left
}

// Evict holds the store to limit and to the retention. It counts the files only when
// they may be past either. Freeing them is slow and needs no lock, so it returns the function that does that.
func (s Store) Evict(limit int64, now time.Time) (free func()) {
	const recount = 24 * time.Hour
	x, err := s.read()
	if err != nil || x.bytes <= limit && (x.bytes == 0 || now.Sub(time.Unix(0, x.trimmed)) < recount) {
		return func() {}
	}
	if x.bytes > limit {
		// With some room to spare, the next pushes need not count again.
		limit -= limit / 8
	}
	var evicted []string
	evicted, x.bytes = evictions(s.candidates(x), limit, now)
	slices.Sort(evicted)
	x.versions = slices.DeleteFunc(x.versions, func(v Version) bool {
		_, gone := slices.BinarySearch(evicted, v.name())
		return gone
	})
	x.trimmed = now.UnixNano()
	// On a full disk it fails, and the files are counted again next time.
	_ = s.write(x)
	return func() {
		for _, name := range evicted {
			_ = os.Remove(filepath.Join(s.Dir, name))
		}
	}
}

func (s Store) candidates(x index) []candidate {
	dir, err := rootfs.Open(s.Dir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	origins := map[string]Origin{}
	for _, v := range x.versions {
		origins[v.name()] = v.Origin
		if v.Open && v.doubtful {
			// Its next write would be the only copy.
			origins[v.name()] = Unique
		}
	}
	var files []candidate
	names, _ := dir.List()
	for _, name := range names {
		info, err := dir.Lstat(name)
		if _, ok := operationOf(name); ok && err == nil {
			// The rename that brought it here set its ctime, by this machine's clock.
			files = append(files, candidate{name: name, size: diskUse(info.Size), displaced: time.Unix(0, info.Ctime), origin: origins[name]})
		}
	}
	return files
}

// Outgrown reports whether the files take more than limit. It counts them only when they may,
// and then not again until they have grown by an eighth of it.
func (s Store) Outgrown(limit int64) bool {
	x, err := s.read()
	// An index that has never been counted knows nothing of the files from before it.
	if err != nil || x.bytes == 0 || x.trimmed != 0 && x.bytes <= limit {
		return false
	}
	var size int64
	for _, f := range s.candidates(x) {
		size += f.size
	}
	x.bytes, x.trimmed = min(size, limit-limit/8), time.Now().UnixNano()
	_ = s.write(x)
	return size > limit
}
