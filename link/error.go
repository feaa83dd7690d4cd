package link

import (
	"context"
	"io/fs"
)

// Class groups errors by what they mean to a caller. Its value is the exit code.
type Class int

// The classes of error.
const (
	Failed  Class = 1 // the operation was tried and did not finish
	Usage   Class = 2 // the request itself is wrong
	Pending Class = 3 // done, except for paths that need a decision
	Refused Class = 4 // stopped for safety, with nothing changed
)

// Error is a failure with a next step. Every error that sow's packages return is one.
type Error struct {
	Class Class
	// Code is a stable snake_case identifier.
	Code string
	// Message says what happened. It may hold remote text: escape it for terminals.
	Message string
	// Next says what the user can do about it.
	Next string
	// Retryable reports whether the same request may succeed later, unchanged.
	Retryable bool
	// Remote means that the remote chose all of the above, and so that none of it is to be acted on unseen.
	Remote bool
	// Err is the cause, if there is one.
	Err error
}

// Because records the cause of e, whose text follows the message, and returns e.
func (e *Error) Because(cause error) *Error {
	e.Err = cause
	return e
}

// Error returns the message, followed by the cause.
func (e *Error) Error() string {
	// The message has said in plain words what the end of a context means.
	timedOut := e.Code == CodeTimeout && e.Err == context.DeadlineExceeded //nolint:errorlint // A cause that says more is shown.
	if e.Err == nil || e.Code == CodeInterrupted || timedOut {
		return e.Message
	}
	if e.Message == "" {
		return e.Err.Error()
	}
	return e.Message + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is lets errors.Is find fs.ErrNotExist and fs.ErrExist in the errors about a remote's paths.
func (e *Error) Is(target error) bool {
	return target == fs.ErrNotExist && e.Code == CodeNoMatch || target == fs.ErrExist && e.Code == CodeExists
}
