package protocol

import (
	"errors"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
)

// failure is why one end gave a channel up.
type failure struct {
	Class               fault.Class
	Retryable           bool
	Code, Message, Next string
}

func encodeFailure(cause error) []byte {
	e := fault.From(cause)
	f := failure{Class: e.Class, Retryable: e.Retryable, Code: e.Code, Message: e.Error(), Next: e.Next}
	return codec.Append(nil, codec.Message(&f))
}

// decodeFailure returns the other end's failure, marked as chosen by it.
func decodeFailure(body []byte) error {
	const maxText = 64 << 10
	var f failure
	if err := codec.Decode(body, codec.Message(&f)); err != nil || len(body) > maxText {
		return delta.Violation(errors.New("a malformed failure"))
	}
	if f.Class != fault.Usage && f.Class != fault.Refused {
		f.Class = fault.Failed
	}
	return &fault.Error{
		Class: f.Class, Retryable: f.Retryable, Remote: true,
		Code: f.Code, Message: "on the remote: " + f.Message, Next: f.Next,
	}
}
