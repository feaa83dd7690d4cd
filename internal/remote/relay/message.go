package relay

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/codec"
)

const (
	// MaxFile bounds what one call carries in a file, either way.
	MaxFile = 4 << 20
	// Window is how far the host's input may run ahead of the script's reading.
	Window = 16 << 20
)

// Request is one call of the host's. Making it again does no harm: its input
// has its place in the stream, and it gets the same part of the output each time.
type Request struct {
	// Key is the host's public key, in the first call. The Input of all others is encrypted.
	Key, Input []byte
	// ID counts from 1. The host has all of the replies to those below Done.
	ID, Done uint64
	// Offset is where the input belongs. If FileSize is not 0, the input is in
	// the file that InputFile names, and has the CRC-32 FileSum.
	Offset            int64
	FileSize, FileSum uint32
	// Wait is how long the call may wait for something to say. It is answered
	// sooner if more than Waiters calls wait.
	Wait    time.Duration
	Waiters uint8
	// Share is how much of the output the call may be given. The reply skips Skip bytes of that,
	// and holds up to Limit. If more is left and AllowFile is set, all is in the file that OutputFile names.
	Share, Skip, Limit uint32
	AllowFile          bool
	// End means that the stream ends after this input, and Leave that the host will not call again.
	// Abort ends the script without waiting for the input.
	End, Leave, Abort bool
	Stay              Stay
}

// Reply answers a Request.
type Reply struct {
	// Capsule answers a Key. Output is encrypted.
	Capsule, Stderr, Output []byte
	// Offset and Size are the call's share of the output. If InFile, FileSum is its CRC-32.
	Offset        int64
	Size, FileSum uint32
	InFile        bool
	// Backlog is how much output no call has been given.
	Backlog uint32
	// Taken is how much input the script has been fed.
	Taken int64
	// BadFile means that the input's file was missing or damaged, and that nothing was done.
	BadFile bool
	// Exited means that the script has ended with Code, and its output after OutputSize bytes.
	Exited     bool
	Code       uint8
	OutputSize int64
	// Gone means that there is no relay any more, and Lapsed that it left after a ShortStay.
	Gone, Lapsed bool
}

// InputFile returns where the host may put the input of call id.
func InputFile(spool string, id uint64) string { return fmt.Sprint(spool, "/in-", id) }

// OutputFile returns where the host may get the output of call id.
func OutputFile(spool string, id uint64) string { return fmt.Sprint(spool, "/out-", id) }

// Word returns the request as one word, which a shell takes as it is.
func (r Request) Word() string {
	return base64.RawStdEncoding.EncodeToString(codec.Append(nil, codec.Message(&r)))
}

func parseRequest(word []byte) (r Request, err error) {
	data, err := base64.RawStdEncoding.AppendDecode(nil, word)
	if err == nil {
		err = codec.Decode(data, codec.Message(&r))
	}
	return r, err
}

func (r Reply) body() []byte { return codec.Append(nil, codec.Message(&r)) }

// ErrNoReply means that a call's output holds no whole reply.
var ErrNoReply = errors.New("the call's output holds no whole reply")

// ParseReply finds the reply in what a call printed.
func ParseReply(output string) (r Reply, err error) {
	body, err := ToHost.ReadFrame(bufio.NewReader(strings.NewReader(output)))
	if err == nil {
		err = codec.Decode(body, codec.Message(&r))
	}
	if err != nil || len(r.Stderr) > MaxStderr || r.Size > MaxFile {
		return Reply{}, ErrNoReply
	}
	return r, nil
}
