package join

// File is what is known of a path at which the two HEADs, or the joined commits, differ.
// A file is clean if its content, by hash, is that of its side's HEAD.
type File struct {
	LocalClean, RemoteClean bool
	// Changed means that the join changes the local HEAD's version, or leaves it in conflict.
	Changed bool
	// Theirs means that the joined version is the remote HEAD's.
	Theirs bool
	// Written means that the local file is the joined version already.
	Written bool
	// NewHere and NewThere mean that the local HEAD, or the remote's, has no such file.
	NewHere, NewThere bool
	// Held means that tools act on the path unasked.
	Held bool
}

// Renamed reports that git has followed a rename to the file.
func (f File) Renamed() bool { return !f.Theirs && (f.NewHere || f.NewThere) }

// Source is where a join gets a file from.
type Source uint8

// The sources.
const (
	// ThreeWay joins both working files against the baseline, as a pull does. What was sent is in the baseline, so it counts once.
	ThreeWay Source = iota
	// Keep leaves the local file: the commits account for all that the remote has.
	Keep
	// Remote takes the remote's file.
	Remote
	// Joined takes the version that git made.
	Joined
	// JoinedWithLocal adds the local uncommitted edits to the version that git made.
	JoinedWithLocal
	// JoinedWithRemote adds the remote's uncommitted edits to it.
	JoinedWithRemote
)

// Source decides the file. The first case that applies counts.
func (f File) Source() Source {
	switch {
	case f.Held:
		return ThreeWay
	case f.RemoteClean && (!f.Changed || f.Written):
		return Keep
	case !f.Changed:
		return ThreeWay
	case f.LocalClean && f.RemoteClean && f.Theirs:
		return Remote
	case f.LocalClean && f.RemoteClean:
		return Joined
	case f.Renamed() && f.RemoteClean:
		return JoinedWithLocal
	case f.Renamed() && f.LocalClean:
		return JoinedWithRemote
	}
	return ThreeWay
}
