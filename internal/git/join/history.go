package join

// Side is how one side's HEAD stands.
type Side struct {
	// SameBranch means that it is on the branch that it had when the sides agreed.
	SameBranch bool
	// AtAgreed means that it is the agreed commit.
	AtAgreed bool
	// HasAgreed, HasSent and HasOther say what its history holds: the agreed
	// commit, the newest sent commit that the remote built on, and the other side's HEAD.
	HasAgreed, HasSent, HasOther bool
}

// History is how the two sides' commits stand to each other.
type History struct {
	Local, Remote Side
	// Apart means that the link is a fork, or that the sides are on different branches.
	Apart bool
	// OnlySent means that all the remote's commits were sent from here.
	OnlySent bool
	// Redone means that the remote's new commits change a path that the commits it dropped had changed.
	Redone bool
	// Published means that a remote-tracking ref, other than sow's, has a commit that the remote dropped.
	Published bool
}

// LocalRewrote reports that this side amended or rebased commits after it sent
// them. The join then starts from the sent ones, so that they do not come back.
func (h History) LocalRewrote() bool {
	return h.Local.SameBranch && !h.Local.HasSent && h.Remote.HasSent
}

// RemoteRewrote reports that the remote amended or rebased its own commits after they were taken.
// The join then starts from the taken ones, so that they are replaced and do not conflict.
//
// A remote that is apart may also go back to begin another task, which must not take the first one back.
func (h History) RemoteRewrote() bool {
	droppedOwn := !h.Remote.HasAgreed && h.Remote.HasSent && h.Local.HasAgreed
	return droppedOwn && h.Remote.SameBranch && (h.Redone || !h.Apart)
}

// Method is what a join does to the local branch.
type Method uint8

// The methods.
const (
	// Stay leaves the branch where it is: the remote has no commit to add.
	Stay Method = iota
	// FastForward moves it ahead to the remote's commit.
	FastForward
	// Merge gives it a commit with both sides as parents.
	Merge
	// Replace moves it to the remote's rewritten commit.
	Replace
)

// Method returns how the commits are joined. A [Merge] may yet turn out to be a [Replace]: see [History.Replaces].
func (h History) Method() Method {
	switch {
	case h.Local.HasOther, h.OnlySent:
		return Stay
	case h.Remote.AtAgreed && !h.Apart:
		// This side rewrote the agreed commit, and a push takes the remote along.
		return Stay
	case h.Remote.HasOther:
		return FastForward
	}
	return Merge
}

// Replaces reports whether the branch is simply to take the remote's rewritten commits,
// given that a merge would yield just the remote's files. Only a mirror may rewrite what was sent.
func (h History) Replaces() bool {
	return h.Local.AtAgreed && !h.Published && (h.RemoteRewrote() || !h.Apart)
}
