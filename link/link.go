// Package link defines the open link, and the types that all of sow's workflows
// share: settings, results, causes and errors.
//
// A link joins one local workspace to one target, and remembers the last state
// that both had: its baseline. Package seed opens links and sends over them,
// package pullback brings the remote's work home, and package watch does both as files change.
package link

import "github.com/sow/sow/internal/base/handle"

// Link is an open link, as seed.Open and seed.Join return it. It connects when a
// call needs to, and stays connected until it is closed.
type Link struct{ open handle.Link }

func init() {
	handle.Wrap = func(open handle.Link) any { return &Link{open} }
	handle.Unwrap = func(l any) handle.Link { return l.(*Link).open }
}

// Name returns the link's name, which is unique in its workspace.
func (l *Link) Name() string { return l.open.Name }

// Root returns the real path of the local workspace.
func (l *Link) Root() string { return l.open.Root }

// Target returns where the link leads.
func (l *Link) Target() string { return l.open.Target }

// Close ends the connection and saves the hash cache.
func (l *Link) Close() { l.open.Session.Close() }
