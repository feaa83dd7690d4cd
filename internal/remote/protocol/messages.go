// Package protocol defines what the host asks of the agent.
//
// One [Conn] carries several channels, each a conversation with its own errors,
// cancellation and flow control. The host opens them, and leads. A channel that
// starts with [KindHello] serves the syncs of a link, one request at a time. One
// that starts with [KindCall] serves a single command or file call.
//
// Each message is a [codec.Message], so its declaration here is also its encoding.
package protocol

import (
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/manifest"
)

// Version is the protocol's. Both ends are always of one build, so it only guards against accidents.
const Version = 2

// The kinds of message in a sync. From 32 on they are package delta's.
const (
	KindHello    wire.Kind = iota // Hello, answered by Welcome
	KindPing                      // empty, answered in kind once all before it is done
	KindBaseline                  // Baseline
	KindBegin                     // Begin
	KindScan                      // Scan, answered by Scanned
	KindPeek                      // Peek, answered by Peeked
	KindPush                      // Push and a transfer, answered by Pushed
	KindFetch                     // Fetch, answered by a transfer
	KindGit                       // an exchange of package gitsync
	KindWatch                     // Watch, answered by KindNews or not at all
	KindKept                      // Kept
	KindAssume                    // Assume
	KindProceed                   // Proceed, answered by Empty
	KindNews                      // News
)

// CodeStale is the fault for a request that assumes a state which the remote has left.
const CodeStale = "remote_changed"

// Hello names the link, and asks how its remote stands. It comes first, and may be repeated.
type Hello struct {
	Link string
	// Root is absolute, or relative to the remote's home, with or without ~/.
	Root string
}

// Contents says how much a remote root holds.
type Contents uint8

// The amounts, from least to most.
const (
	NoRoot Contents = iota
	Nothing
	OnlyGit
	Files
)

// Welcome is how a remote stands.
type Welcome struct {
	Root     string
	Contents Contents
	// Known means that the root is the one that this link seeded, and Marked that its marker says so.
	Known, Marked bool
	Generation    journal.Generation
	// Seeding means that the first copy has not been completed.
	Seeding bool
	// Baseline is the root hash of the remote's copy of the baseline.
	Baseline manifest.Hash
	// Leftovers means that an interrupted transfer may have left staged files.
	Leftovers bool
	// HasContent means that other workspaces have been sent to this machine.
	HasContent bool
	Git        gitsync.State
	// Overdue are the kept versions that the host should save now.
	Overdue KeptVersions
	// Mounts are the volumes inside the root.
	Mounts []identity.Mount
	// Absences are the paths that git there has not checked out.
	Absences []gitsync.Absence
}

// Valid reports whether m is within the limits.
func (m *Welcome) Valid() bool { return len(m.Mounts) <= identity.MaxMounts }

// Baseline updates the remote's copy of the baseline. It is ignored unless that is From, or From is the empty tree.
type Baseline struct {
	From manifest.Hash
	Diff []byte
}

// Begin makes a new generation durable, before either tree changes. It also
// fences off any earlier agent of this link, whose commit will be refused.
type Begin struct {
	Previous, Next journal.Generation
	// Claim makes the root this link's, creating it if need be, whatever Previous says.
	Claim   bool
	Seeding bool
}

// Scan asks what differs from the baseline.
type Scan struct {
	Baseline manifest.Hash
	Rules    ignore.Options
	// Named paths, and those that match Wanted, are reported although the rules leave them out.
	Named  codec.Paths
	Wanted []string
	// Ahead means that the edited files will most likely be fetched next, so their patches may follow the answer.
	Ahead bool
	// FollowEvents means that more scans will follow, so that the agent is to look only where events point.
	FollowEvents bool
}

// Scanned is the remote's tree.
type Scanned struct {
	// Stale means that the remote has another baseline, or no root, and did not scan.
	Stale bool
	Diff  []byte
	// Absences are newer than those of the Welcome, and explain removals in Diff.
	Absences []gitsync.Absence
}

// View is what a Peek looks at.
type View uint8

// The views.
const (
	// Durable is the working files, which are flushed so that a baseline can rest on them.
	Durable View = iota
	// Working is the working files.
	Working
	// Committed is the files of git's HEAD.
	Committed
)

// Peek asks what stands at some paths, whatever the rules.
type Peek struct {
	View  View
	Paths codec.Paths
}

// Peeked has an entry for each path of a Peek.
type Peeked struct{ Entries []manifest.Entry }

// Push announces a transfer to the remote. Each change applies only where the baseline's version stands.
type Push struct {
	Baseline manifest.Hash
	Moves    []manifest.Move
	// Count is the number of changes beside the moves, and Bytes the size of the files that they bring.
	Count   int
	Bytes   int64
	Keeping Keeping
	// Shards is how many tickets the transfer will bring, for shards that may have the content of its references.
	Shards int
	// Git has requests that are served after the answer, which saves them a round trip.
	Git [][]byte
	// Then takes effect if the push leaves no problem.
	Then Proceed
}

// Valid reports whether m is within the limits.
func (m *Push) Valid() bool {
	return m.Count <= 2*manifest.MaxEntries && m.Shards <= manifest.MaxEntries
}

// Pushed says that all of a push is verified and on disk, but for its problems.
type Pushed struct {
	Problems []delta.Problem
	// Baseline is the root hash of the remote's copy of the baseline, now advanced.
	Baseline manifest.Hash
	// Shards says what became of each of the push's.
	Shards []cache.Outcome
}

// Fetch asks for the content of files, as the last Scan saw them.
type Fetch struct {
	Paths codec.Paths
	// Resume means that the host has what an interrupted transfer staged.
	Resume bool
	// Local means that both ends are on one machine.
	Local bool
}

// Empty is the body of a message that has none.
var Empty = codec.Func(func(*codec.Codec) {})
