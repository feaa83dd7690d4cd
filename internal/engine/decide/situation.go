package decide

import (
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Case is a remote change, with all that is known about it.
type Case struct {
	manifest.Step
	// Held says why the change needs the user's word, if it does.
	Held string
	// Unselected means that the path was asked for, and that what stands there locally is outside the selection.
	Unselected bool
	// Twin means that the local disk has the path under another spelling.
	Twin bool
	// Discards means that the change throws away this side's uncommitted work.
	Discards bool
	// Merged is the version that joins both sides' edits, or nil.
	Merged *manifest.Entry
}

// Situation is how a remote change stands to the local tree.
type Situation uint8

// The situations.
const (
	// Agreed is a change that both sides made.
	Agreed Situation = iota
	// RemoteOnly is a change to a path that is unchanged here.
	RemoteOnly
	// Merges is a file that both sides changed, in ways that can be joined.
	Merges
	// BothChanged is a path that both sides changed, and that has not been merged.
	BothChanged
	// Discarding is a change that throws away this side's uncommitted work.
	Discarding
	// Held is a change that a tool on the host might act on.
	Held
	// NameTaken is a path that the local disk has under another spelling.
	NameTaken
	// Occupied is a path where the host has something that sow does not carry.
	Occupied
	// LocalUnreadable is a path that cannot be read here.
	LocalUnreadable
	// LocalUnstable is a file that keeps being rewritten here.
	LocalUnstable
	// LocalBusy is a database that is in use here.
	LocalBusy
)

// Situation classifies the case. The first reason that applies counts.
func (c Case) Situation() Situation {
	switch {
	case c.Action == manifest.Agree:
		return Agreed
	case c.Action == manifest.Skip && c.Have.Why == manifest.Unreadable:
		return LocalUnreadable
	case c.Action == manifest.Skip && c.Have.Why == manifest.Unstable:
		return LocalUnstable
	case c.Action == manifest.Skip && c.Have.Why == manifest.Busy:
		return LocalBusy
	case c.Action == manifest.Skip:
		return Occupied
	case c.Action == manifest.Clash && c.Unselected && c.Have.Kind != manifest.Absent:
		return Occupied
	case c.Twin:
		return NameTaken
	case c.Held != "":
		return Held
	case c.Discards:
		return Discarding
	case c.Action == manifest.Take:
		return RemoteOnly
	case c.Merged != nil:
		return Merges
	}
	return BothChanged
}

// waits has the cause and the detail of each situation in which a change waits. Any other goes ahead.
var waits = map[Situation]struct {
	cause  link.Cause
	detail func(Case) string
}{
	BothChanged:     {link.Conflict, describeConflict},
	Discarding:      {link.Discarded, describeDiscard},
	Held:            {link.Held, func(c Case) string { return c.Held }},
	NameTaken:       {link.Conflict, says("this disk cannot tell it from a name that it has already; rename one on the remote")},
	Occupied:        {link.Blocked, says("a local file that sow does not carry is there")},
	LocalUnreadable: {link.Unwritable, says("the local one, or a directory above it, cannot be read")},
	LocalUnstable:   {link.Unstable, says("here")},
	LocalBusy:       {link.Busy, says("here")},
}

// Cause returns why the change waits, or "" if it does not.
func (c Case) Cause() link.Cause { return waits[c.Situation()].cause }

// Problem describes a change that waits.
func (c Case) Problem() link.Problem {
	wait := waits[c.Situation()]
	return link.Problem{Path: link.Path(c.Path), Cause: wait.cause, Detail: wait.detail(c)}
}

func says(detail string) func(Case) string { return func(Case) string { return detail } }

func describeConflict(c Case) string {
	switch {
	case c.New.Kind == manifest.Absent:
		return "deleted on the remote, changed here"
	case c.Have.Kind == manifest.Absent && c.Old.Kind != manifest.Absent:
		return "changed on the remote, deleted here"
	case c.Have.Kind == manifest.Absent:
		return "its directory on the remote is a file here"
	case c.Have.Kind != c.New.Kind:
		return "a " + c.Have.Kind.String() + " here, a " + c.New.Kind.String() + " on the remote"
	case hold.IsGitIgnore(c.Path):
		return "changed on both sides; with --remote, files that only the local rules hide will be sent"
	case c.Old.Kind == manifest.Absent:
		return "added on both sides"
	}
	return "changed on both sides"
}

func describeDiscard(c Case) string {
	switch {
	case !c.New.IsLeaf():
		return "removed on the remote"
	case !c.Old.IsLeaf():
		return "you deleted it, and the remote has it back"
	}
	return "your edits were taken back on the remote"
}
