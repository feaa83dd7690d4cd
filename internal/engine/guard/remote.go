// Package guard decides whether an operation may go on. It does no I/O, so
// pushes, pulls and their previews cannot disagree.
package guard

import "github.com/sow/sow/internal/remote/protocol"

// Purpose says what an operation may do about a remote that is not as the link left it.
type Purpose struct {
	// Seed may fill a remote that is missing or empty.
	Seed bool
	// Sends may finish a seed that was interrupted.
	Sends bool
	// Adopt may take over a remote that is not known, with no baseline.
	Adopt bool
	// Yes accepts a remote that was emptied.
	Yes bool
	// DryRun claims nothing.
	DryRun bool
}

// Lineage says how the remote's generation relates to the link's baseline.
type Lineage uint8

// The lineages.
const (
	Unmarked Lineage = iota // nothing says that the directory is this link's
	Foreign                 // it is this link's, in a state that the journal has no record of
	Earlier                 // it was restored to a generation that the journal has
	Current
)

// Facts are what is known of a link once its remote has been greeted.
type Facts struct {
	Contents protocol.Contents
	Lineage  Lineage
	// Seeding means that the remote's first copy is not complete.
	Seeding bool
	// Stored means that the link exists, HasFiles that its baseline is not empty, and Interrupted that its last push did not finish.
	Stored, HasFiles, Interrupted bool
}

// Known reports whether the baseline, or an earlier one, describes the remote.
func (f Facts) Known() bool { return f.Lineage >= Earlier }

// Empty reports whether the remote has no files. A repository counts as none if this link made it.
func (f Facts) Empty() bool {
	return f.Contents <= protocol.Nothing || f.Contents == protocol.OnlyGit && f.Lineage != Unmarked
}

// Emptied reports whether the remote has lost all that it had.
func (f Facts) Emptied() bool { return f.Empty() && f.HasFiles }

// Action is what an operation does about the remote's state.
type Action uint8

// The actions.
const (
	Proceed          Action = iota
	Fill                    // start afresh, with an empty baseline
	Adopt                   // take the remote over, with what both sides agree on as the baseline
	ResumeSeed              // find out how far the first copy came
	Rewind                  // take the baseline back to the remote's generation
	RefuseUnfinished        // the first copy must be finished first
	RefuseMissing           // the remote is gone
	RefuseOccupied          // a new link's target has files
	RefuseForeign           // the remote is in a state of which the link has no record
	RefuseReplaced          // another directory stands where the remote was
)

// Decide returns what an operation with the given purpose does.
func Decide(f Facts, p Purpose) Action {
	switch {
	case fills(f, p):
		return Fill
	case !f.Known():
		return decideUnknown(f, p)
	case f.Seeding && (p.Sends || p.Adopt):
		return ResumeSeed
	case f.Seeding:
		return RefuseUnfinished
	case f.Lineage == Earlier:
		return Rewind
	}
	return Proceed
}

// fills reports whether the operation is to make a first copy.
func fills(f Facts, p Purpose) bool {
	switch {
	case !f.Empty():
		return false
	case p.Seed && (!f.Known() || f.Emptied()):
		return true
	case f.Known():
		// A seed was killed before its first file.
		return p.Sends && f.Seeding
	}
	// A seed was killed before the remote was marked.
	return p.Sends && f.Interrupted && !f.HasFiles
}

func decideUnknown(f Facts, p Purpose) Action {
	switch {
	case p.Adopt && f.Contents != protocol.NoRoot:
		return Adopt
	case f.Contents <= protocol.Nothing:
		return RefuseMissing
	case !f.Stored:
		return RefuseOccupied
	case f.Lineage == Foreign:
		return RefuseForeign
	}
	return RefuseReplaced
}
