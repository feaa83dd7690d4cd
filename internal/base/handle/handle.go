// Package handle lets sow's own packages reach the session behind a public
// link.Link, which keeps that out of its documentation and its users' reach.
package handle

// Link is what a link.Link holds.
type Link struct {
	Name, Root, Target string
	Session            interface{ Close() }
}

// Wrap returns the *link.Link that holds l, and Unwrap what one holds. Package link sets both.
var (
	Wrap   func(l Link) any
	Unwrap func(any) Link
)
