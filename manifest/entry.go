// Package manifest describes directory trees as Merkle trees, and compares
// them. It does no I/O: a scan produces a tree, [Diff] turns two trees into
// changes, and [Plan] turns three into decisions.
//
// Paths are relative, slash-separated and made of bytes, not characters.
// Trees are immutable once sealed, and share unchanged subtrees.
package manifest

// Kind is what stands at a path.
type Kind uint8

// The kinds of entry.
const (
	Absent Kind = iota
	File
	Dir
	Symlink
	// Opaque is something that exists and is not carried. It never reads as a deletion.
	Opaque
)

func (k Kind) String() string {
	return [...]string{"absent", "file", "directory", "symlink", "opaque"}[k]
}

// Reason says why an entry is opaque.
type Reason uint8

// The reasons. From Special on they are worth telling the user, so [Diff] always reports them.
const (
	Ignored    Reason = iota // by an ignore file
	Excluded                 // by sow's own rules
	Secret                   // withheld
	Reserved                 // .git, or one of sow's own names
	Special                  // a socket, FIFO or device
	Unreadable               // denied, or nested past the limits
	Unstable                 // rewritten whenever it was read
	Busy                     // a database that is in use
)

// Entry is the state of one path, as far as sow compares it.
type Entry struct {
	Hash   Hash
	Size   int64  // of a file
	Target string // of a symlink
	Kind   Kind
	Exec   bool   // of a file
	Why    Reason // of an opaque entry
}

// Same reports whether e and o are one version. Directories are the same whatever they hold.
func (e Entry) Same(o Entry) bool {
	if e.Kind != o.Kind {
		return false
	}
	switch e.Kind {
	case File:
		return e.Hash == o.Hash && e.Exec == o.Exec
	case Symlink:
		return e.Target == o.Target
	case Opaque:
		return e.Why == o.Why
	default:
		return true
	}
}

// IsLeaf reports whether e is a file or a symlink.
func (e Entry) IsLeaf() bool { return e.Kind == File || e.Kind == Symlink }

// quiet reports whether e is left out by rule, and so of no concern to the other side.
func (e Entry) quiet() bool { return e.Kind == Opaque && e.Why < Special }

// Stat is what a scan remembers of an inode, to tell whether it must hash again.
type Stat struct {
	Mtime, Ctime int64 // in nanoseconds since 1970
	Inode        uint64
	Perm         uint16
	// Settled means that any later write would change the times above.
	Settled bool
}
