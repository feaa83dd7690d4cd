// Package join decides how the work of two sides that have parted comes
// together: whether one follows the other's new branch, how their commits are
// joined, and where each file then comes from. It does no I/O.
//
// The sides "agreed" on the commit at which they last stood together, or that a
// join last took from the remote. A commit is "sent" if it went from this side to the remote.
package join

// Parting describes two sides on different branches. The leader is the side that may have made a branch.
type Parting struct {
	Fork bool
	// Detached means that the leader is on no branch.
	Detached bool
	// FollowerMoved means that the follower has left the agreed branch or commit.
	FollowerMoved bool
	// BuildsElsewhere means that the leader's branch lacks the agreed commit.
	BuildsElsewhere bool
	// NameTaken means that the follower has a branch of that name, or one in its way.
	NameTaken bool
}

// Follows reports whether the follower is to go to the leader's branch.
func (p Parting) Follows() bool { return p == Parting{} }
