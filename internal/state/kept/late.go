package kept

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
)

const (
	// Where the system cannot say who has a file open, the most recently written
	// versions count as open for a day. Each costs every command a look.
	presumedOpen     = 24 * time.Hour
	mostPresumedOpen = 256
	// resave is how often a file that is still being written is saved anew.
	resave = time.Hour
)

// Check looks at the versions that may have been written since they were displaced.
// It returns the unique ones. Those that are Late should be saved elsewhere, and named.
func (s Store) Check() ([]Version, error) {
	x, err := s.read()
	if err != nil || len(x.versions) == 0 {
		return nil, err
	}
	dir, err := rootfs.Open(s.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	before := slices.Clone(x.versions)
	slices.SortStableFunc(x.versions, func(a, b Version) int { return cmp.Compare(b.Mtime, a.Mtime) })
	c := checker{dir: dir.Dir, now: time.Now(), presumable: mostPresumedOpen}
	var listed, unique []Version
	for _, v := range x.versions {
		if (v.Open || v.Origin == Unique) && !c.look(&v) {
			continue
		}
		switch {
		case v.Origin == Unique:
			listed, unique = append(listed, v), append(unique, v)
		case v.unwanted && !v.Open:
			_ = dir.Remove(v.name())
		case v.Open || v.Origin == Sent:
			listed = append(listed, v)
		}
	}
	x.versions = listed
	if !slices.Equal(before, listed) {
		// On a full disk the same is found again next time.
		_ = s.write(x)
	}
	return unique, nil
}

type checker struct {
	dir        rootfs.Dir
	now        time.Time
	presumable int
}

// look brings v up to date with its file, and reports false if the version is not kept after all.
func (c *checker) look(v *Version) bool {
	file, info, err := c.dir.Open(v.name())
	if err != nil {
		if rootfs.Missing(err) && !errors.Is(err, fs.ErrNotExist) {
			// A symlink was on its way into the workspace.
			_ = c.dir.Remove(v.name())
		}
		return !rootfs.Missing(err)
	}
	defer file.Discard()
	if !v.Open {
		return true
	}
	if info.Links > 1 {
		// It has another name, where any write shows.
		v.Open = false
		return true
	}
	v.Open = c.mayBeWritten(v, file)
	if !v.Open {
		// The last write may have come since the first look.
		info, err = file.Stat()
		// Few are ever read again, and the next files are written faster into memory that was just in use.
		defer file.Uncache(info.Size)
	}
	changed := info.Size != v.Size || info.Mtime != v.Mtime
	waits := v.Open && (!changed || c.now.Sub(time.Unix(0, v.savedAt)) < resave)
	if err == nil && (waits || !changed && !v.doubtful) {
		return true
	}
	content, err := file.Sum(info.Size)
	switch {
	case err != nil:
		v.Open = true
		return true
	case content == v.Content:
	case content == v.successor && !v.Late:
		v.unwanted, v.Origin = true, OnHost
	default:
		v.Late, v.Origin = true, Unique
	}
	v.Content, v.Size, v.Mtime = content, info.Size, info.Mtime
	return true
}

func (c *checker) mayBeWritten(v *Version, file rootfs.File) bool {
	switch file.Writers() {
	case rootfs.NoWriters:
		return false
	case rootfs.SomeWriters:
		v.doubtful = true
		return true
	default:
		c.presumable--
		return c.presumable >= 0 && c.now.Sub(time.Unix(0, v.since)) < presumedOpen
	}
}

// Saved notes that versions from [Store.Check] now exist elsewhere, unless their content has changed again.
func (s Store) Saved(versions []Version) error {
	x, err := s.read()
	if err != nil {
		return err
	}
	saved := map[Key]Version{}
	for _, v := range versions {
		saved[v.Key] = v
	}
	for i := range x.versions {
		if v := &x.versions[i]; saved[v.Key].Content == v.Content {
			v.Origin, v.savedAt = OnHost, time.Now().UnixNano()
		}
	}
	return s.write(x)
}
