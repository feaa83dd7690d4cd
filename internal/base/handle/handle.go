// Package handle lets sow's own packages reach the session behind a public
// link.Link, which keeps that out of its documentation and its users' reach.
package handle

// Session is what a link.Link needs of the open link behind it.
type Session interface {
	Describe() (name, root, target string)
	Close()
}

// Wrap returns the *link.Link for a session, and Unwrap the session of one. Package link sets both.
var (
	Wrap   func(Session) any
	Unwrap func(any) Session
)
