package protocol

import (
	"errors"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
)

// failure is why one end gave a channel up.
type failure struct {
	Class                    fault.Class
	Retryable                bool
	ErrorCode, Message, Next string
}

func (f *failure) Code(c *codec.Codec) {
	codec.Uint(c, &f.Class)
	c.Bool(&f.Retryable)
	for _, text := range []*string{&f.ErrorCode, &f.Message, &f.Next} {
		c.String(text)
	}
}

func encodeFailure(cause error) []byte {
	e := fault.From(cause)
	return codec.Append(nil, &failure{Class: e.Class, ErrorCode: e.Code, Message: e.Error(), Next: e.Next, Retryable: e.Retryable})
}

// decodeFailure returns the other end's failure, marked as chosen by it.
func decodeFailure(body []byte) error {
	const maxText = 64 << 10
	var f failure
	if err := codec.Decode(body, &f); err != nil || len(body) > maxText {
		return delta.Violation(errors.New("a malformed failure"))
	}
	if f.Class != fault.Usage && f.Class != fault.Refused {
		f.Class = fault.Failed
	}
	return &fault.Error{Class: f.Class, Code: f.ErrorCode, Message: "on the remote: " + f.Message, Next: f.Next, Retryable: f.Retryable, Remote: true}
}
