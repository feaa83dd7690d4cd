// Package fault makes and classifies the one error type that reaches users: what
// happened, a stable code for programs, and the step that goes on from there.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/sow/sow/link"
)

// Error is the public type, which every layer returns as it is.
type Error = link.Error

// Class is the public type too.
type Class = link.Class

// The classes of error.
const (
	Failed  = link.Failed
	Usage   = link.Usage
	Pending = link.Pending
	Refused = link.Refused
)

// New returns an error of the given class.
func New(class Class, code, message, next string) *Error {
	return &Error{Class: class, Code: code, Message: message, Next: next}
}

// Transient returns a failure that may pass if the request is repeated.
func Transient(code, message, next string) *Error {
	return &Error{Class: Failed, Code: code, Message: message, Next: next, Retryable: true}
}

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
