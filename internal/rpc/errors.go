package rpc

import (
	"errors"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed/sprites"
)

// JSON-RPC's own error codes. An operation's error has its class for a code.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeUnknownMethod  = -32601
	codeInvalidParams  = -32602
)

const seeDocs = "see docs/serve.md"

// Failure describes an error.
type Failure struct {
	// Code is stable, and for programs to act on.
	Code string
	// Message is for people, and may hold remote text.
	Message string
	// Next says what the user can do about it.
	Next string
	// Retryable means that the same call may succeed later.
	Retryable bool
	// Exit is the code that the sow command would exit with: 1 failed, 2 usage, 3 pending, 4 refused.
	Exit int
	// Remote means that the remote chose these words, so that they must not pass for sow's advice.
	Remote bool
	// Sprite is what became of the one that an ephemeral command made.
	Sprite *sprites.Ephemeral
}

func failureOf(err error) *Failure {
	e := fault.From(err)
	return &Failure{Code: e.Code, Message: e.Error(), Next: e.Next, Retryable: e.Retryable, Exit: int(e.Class), Remote: e.Remote}
}

// wireError is JSON-RPC's error object.
type wireError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (e *wireError) Error() string { return e.Message }

// unfinished is an error that comes with the steps that were completed.
type unfinished struct {
	error
	ran    *Ran
	sprite *sprites.Ephemeral
}

func (u unfinished) Unwrap() error { return u.error }

func wireErrorOf(err error) *wireError {
	if own, ok := err.(*wireError); ok { //nolint:errorlint // A wrapped one is the client's, and only a cause.
		return own
	}
	failure := failureOf(err)
	steps, _ := errors.AsType[unfinished](err)
	failure.Sprite = steps.sprite
	data := shape.Encode(failure).(map[string]any)
	if steps.ran != nil {
		data["result"] = shape.Encode(steps.ran)
	}
	return &wireError{Code: failure.Exit, Message: failure.Message, Data: data}
}

func protocolError(number int, code, message, next string) *wireError {
	e := wireErrorOf(fault.New(link.Usage, code, message, next))
	e.Code = number
	return e
}

func invalidRequest(message string) *wireError {
	return protocolError(codeInvalidRequest, "bad_request", message, seeDocs)
}

func usage(message, next string) error { return fault.New(link.Usage, "usage", message, next) }
