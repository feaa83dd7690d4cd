package tree

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// A SQLite database and its journals are one thing. The journals never travel, and the database
// does only while it is whole without them: no journal holds changes, and no program has it open.
// The formats are those of sqlite.org/fileformat2.html.
const (
	walSuffix, rollbackSuffix, indexSuffix = "-wal", "-journal", "-shm"

	databaseMagic = "SQLite format 3\x00"
	rollbackMagic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
	// walMagic is followed by a byte that gives the order of the checksums.
	walMagic = "\x37\x7f\x06"
	// smallestPage divides the size of every database.
	smallestPage = 512
)

var errDatabaseBusy = errors.New("the database is in use")

// databaseOf returns the name of the database that a journal of this name would belong to, or "".
func databaseOf(name string) string {
	for _, suffix := range [...]string{walSuffix, rollbackSuffix, indexSuffix} {
		// A scan asks this of every name, and few end in the right letter.
		if name != "" && name[len(name)-1] == suffix[len(suffix)-1] && strings.HasSuffix(name, suffix) {
			return strings.TrimSuffix(name, suffix)
		}
	}
	return ""
}

func hasDatabaseSize(size int64) bool { return size > 0 && size%smallestPage == 0 }

// database is a name in a directory, at which a database may be.
type database struct {
	dir  rootfs.Dir
	name string
}

func (d database) startsWith(suffix, magic string) bool {
	start, _ := d.dir.ReadFile(d.name+suffix, int64(len(magic)))
	return bytes.Equal(start, []byte(magic))
}

// exists reports whether d is a database. An encrypted one, or one that is gone, shows only by its journal.
func (d database) exists() bool { return d.startsWith("", databaseMagic) || d.hasJournal() }

// hasJournal reports whether a journal holds changes, which SQLite would apply to whatever file has d's name.
func (d database) hasJournal() bool {
	return d.startsWith(walSuffix, walMagic) || d.startsWith(rollbackSuffix, rollbackMagic)
}

// busy reports whether d is in use, or was left in use. opened returns what [openFiles] does.
func (d database) busy(opened func() map[string]bool) bool {
	if d.hasJournal() {
		return true
	}
	file, _, err := d.dir.Open(d.name)
	if err != nil {
		return false
	}
	defer file.Discard()
	// SQLite holds a lock for as long as it has a WAL database open, and on any other for each transaction.
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(file), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return true
	}
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file)))
	return err == nil && opened()[path]
}

// openFiles returns the paths that other processes have open, as far as /proc shows them.
func openFiles() map[string]bool {
	paths := map[string]bool{}
	own, _ := os.Readlink("/proc/self")
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range links {
		if path, err := os.Readlink(link); err == nil && !strings.HasPrefix(link, "/proc/"+own+"/") {
			paths[path] = true
		}
	}
	return paths
}

// journaled returns the names that have what may be a journal among the entries, or nil.
func journaled(entries []manifest.Node) (names map[string]bool) {
	for i := range entries {
		if name := databaseOf(entries[i].Name); name != "" {
			if names == nil {
				names = map[string]bool{}
			}
			names[name] = true
		}
	}
	return names
}

// mayBeDatabase reports, with no system call, whether a file has to be looked at as part of a database.
// One with no journal does not while it is the baseline's, unless it is about to be replaced.
func (s *scanner) mayBeDatabase(name string, info rootfs.Info, p *place, cached *manifest.Node) bool {
	if p.journaled != nil && (p.journaled[name] || databaseOf(name) != "") {
		return true
	}
	if !hasDatabaseSize(info.Size) {
		return false
	}
	return s.rules == nil || !info.Unchanged(cached) || cached.Hash.IsZero() || cached.Hash != p.base.Child(name).Value().Hash
}

// database returns the node for a file that may be a database, or one of its journals.
func (s *scanner) database(name string, info rootfs.Info, p *place, cached *manifest.Node) manifest.Node {
	if of := databaseOf(name); of != "" && (database{p.dir, of}).exists() {
		return opaque(manifest.Excluded)
	}
	d := database{p.dir, name}
	if !d.startsWith("", databaseMagic) && (!p.journaled[name] || !d.hasJournal()) {
		return s.leaf(name, info, p, cached)
	}
	if !d.busy(s.opened) {
		// A transaction that began during the read is still on now, or has changed the file since.
		if n := s.hashed(name, info, p, cached); !d.busy(s.opened) {
			return n
		}
	}
	// Closing a file gives a watch no event.
	s.w.Touch(manifest.Join(p.path, name))
	return opaque(manifest.Busy)
}

// mayBeInDatabase reports whether a file could be a database or a journal, by its path and size.
func mayBeInDatabase(path string, size int64) bool {
	return hasDatabaseSize(size) || databaseOf(path) != ""
}

// mayAddDatabase picks the new files that could land beside a journal that is not theirs.
func (c *committer) mayAddDatabase(s *step) bool {
	return !c.Direct && s.Old.Kind == manifest.Absent && mayBeInDatabase(s.Path, s.New.Size)
}

// checkDatabase fails a step whose path belongs to a database that is in use.
func (c *committer) checkDatabase(s *step) error {
	if dir, name, err := c.to.Parent(s.Path); err == nil && inBusyDatabase(dir, name) {
		return errDatabaseBusy
	}
	return nil
}

// inBusyDatabase reports whether name in dir, which may be absent, is part of a database that must not be changed now.
func inBusyDatabase(dir rootfs.Dir, name string) bool {
	if of := databaseOf(name); of != "" {
		name = of
	}
	d := database{dir, name}
	return d.exists() && d.busy(openFiles)
}
