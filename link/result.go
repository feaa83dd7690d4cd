package link

import "slices"

// Action is what happens to a path.
type Action string

// The actions.
const (
	Added    Action = "added"
	Modified Action = "modified"
	Deleted  Action = "deleted"
	Merged   Action = "merged"
)

// Change is one path that was changed, or would be.
type Change struct {
	Path   Path   `json:"path"`
	Action Action `json:"action"`
	// Type is "file", "directory" or "symlink".
	Type string `json:"type"`
	// Size is that of a file's new version, in bytes.
	Size int64 `json:"size,omitempty"`
}

// Cause is why a path was left as it is.
type Cause string

// The causes. All but Kept, InTheWay and Special need the user's attention: see [Cause.Pending].
const (
	Conflict   Cause = "conflict"   // both sides changed it
	Held       Cause = "held"       // it waits for `sow resolve --remote`
	Discarded  Cause = "discarded"  // the remote threw away uncommitted work of yours
	Blocked    Cause = "blocked"    // it was asked for, and an unselected local file is there
	Unreadable Cause = "unreadable" // the sender cannot read it
	Unwritable Cause = "unwritable" // the receiver cannot write it
	Unstable   Cause = "unstable"   // it keeps being rewritten
	Busy       Cause = "busy"       // it is a SQLite database that is in use on either side
	Edited     Cause = "edited"     // it was edited since the operation that is undone
	Expired    Cause = "expired"    // the version that was to be restored is no longer kept
	Kept       Cause = "kept"       // a removed directory stays, as it holds other files
	InTheWay   Cause = "in_the_way" // the remote has a file where an unselected local one is
	Special    Cause = "special"    // it is a socket, FIFO or device
)

// Pending reports whether the cause makes a command exit 3.
func (c Cause) Pending() bool { return c != Kept && c != InTheWay && c != Special }

// Problem is a path that was left as it is.
type Problem struct {
	Path  Path  `json:"path"`
	Cause Cause `json:"cause"`
	// Detail may hold remote text.
	Detail string `json:"detail,omitempty"`
}

// Note is something else that the user should know.
type Note struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Next    string `json:"next,omitempty"`
	// Pending means that it needs a decision.
	Pending bool `json:"pending,omitempty"`
}

// Counts sum up changes to files and symlinks.
type Counts struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	Merged   int `json:"merged"`
	// Bytes is the size of the new content.
	Bytes int64 `json:"bytes"`
}

// Home names what stayed on the host.
type Home struct {
	// Ignored has the top-level paths that the rules leave out.
	Ignored []Path `json:"ignored,omitempty"`
	// Withheld has the secrets.
	Withheld []Path `json:"withheld,omitempty"`
	// OutsideLinks has the symlinks that were sent, but whose targets lie outside the workspace.
	OutsideLinks []Path `json:"outside_links,omitempty"`
}

// LeftOut is a file with work in it that sow does not carry.
type LeftOut struct {
	Path Path `json:"path"`
	// Remote means that the work is on the remote. Otherwise it is here.
	Remote bool `json:"remote"`
	// Size is in bytes. It is 0 for a file that only a commit holds.
	Size int64 `json:"size"`
	// Committed means that the remote's commits, or its index, are known to hold the file.
	Committed bool `json:"committed,omitempty"`
	// Reason names the rule that leaves it out, for people.
	Reason string `json:"reason"`
}

// Result is what an operation did, or with DryRun, would do.
type Result struct {
	Link   string `json:"link"`
	Target Path   `json:"target"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Seeded means that this was a first copy, whose Changes are listed only in a dry run.
	Seeded bool `json:"seeded,omitempty"`
	Counts
	Changes  []Change  `json:"changes"`
	Problems []Problem `json:"problems"`
	Notes    []Note    `json:"notes"`
	// Git says what became of commits, if a branch moved or they went to a ref.
	Git *GitMove `json:"git,omitempty"`
	// Remote is what the remote holds that was not taken. A pull gives it while the sides are apart, or their histories have diverged.
	Remote *RemoteState `json:"remote,omitempty"`
	Home
	// RemoteWithheld has what a pull leaves on the remote: the secrets that were made
	// or edited there, and the files committed there that the selection leaves out.
	RemoteWithheld []LeftOut `json:"remote_withheld,omitempty"`
	FirstRun
	// Cache says what went through the cache, if the operation used one.
	Cache *CacheUse `json:"cache,omitempty"`
	// Removed counts the deleted files that were not renamed.
	Removed int `json:"-"`
	// Sent and Received count the bytes on the connection, the agent's upload included.
	Sent     int64   `json:"sent"`
	Received int64   `json:"received"`
	Seconds  float64 `json:"seconds"`
}

// Pending reports whether some path or note needs a decision.
func (r *Result) Pending() bool {
	return slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Cause.Pending() }) ||
		slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Pending })
}
