// Package fault defines the one error type that reaches users: what happened,
// a stable code for programs, and the step that goes on from there.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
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

// Error is a failure with a next step.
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

// New returns an error of the given class.
func New(class Class, code, message, next string) *Error {
	return &Error{Class: class, Code: code, Message: message, Next: next}
}

// Transient returns a failure that may pass if the request is repeated.
func Transient(code, message, next string) *Error {
	return &Error{Class: Failed, Code: code, Message: message, Next: next, Retryable: true}
}

// Because records the cause of e, whose text follows the message, and returns e.
func (e *Error) Because(cause error) *Error {
	e.Err = cause
	return e
}

func (e *Error) Error() string {
	if e.Err == nil {
		return e.Message
	}
	if e.Message == "" {
		return e.Err.Error()
	}
	return e.Message + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Is reports whether err is an Error with the given code.
func Is(err error, code string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// From returns the Error inside err, or classifies err by its cause. err must not be nil.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	var e *Error
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		e = Transient("disk_full", "the disk is full", "free some space (`sow gc` trims sow's own), then run the same command again")
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		e = Transient("too_many_files", "", "raise the descriptor limit (`ulimit -n`), then run the same command again")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		e = New(Failed, "permission_denied", "", "give this user access to that path, then run the same command again")
	case errors.Is(err, context.Canceled):
		e = Transient("interrupted", "interrupted", "run the same command again to resume")
	case errors.Is(err, context.DeadlineExceeded):
		e = Transient("timeout", "timed out", "run the same command again to resume")
	default:
		e = New(Failed, "failed", "", "run the same command again; if it fails the same way, run `sow doctor`")
	}
	return e.Because(err)
}

// Typed is From for return statements: it passes nil through.
func Typed(err error) error {
	if err == nil {
		return nil
	}
	return From(err)
}

// TooNew refuses a stored format that a later release wrote.
func TooNew(what string, version, supported uint64) *Error {
	return New(Failed, "format_too_new",
		fmt.Sprintf("%s has format version %d, and this sow reads up to %d", what, version, supported),
		"upgrade sow")
}
