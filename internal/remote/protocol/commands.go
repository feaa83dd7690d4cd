package protocol

import (
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/remote/wire"
)

// FirstCommand is the first kind of message that is about commands and single files, not the sync.
const FirstCommand wire.Kind = 20

// The kinds of message about commands and single files.
//
// While a command runs, both ends speak at will. The agent's last message is Exited, and the host's KindStop.
const (
	KindExec    = FirstCommand + iota // Exec, answered by Exited
	KindStdin                         // Data, empty at the end
	KindTaken                         // empty: the command is done with one KindStdin
	KindStdout                        // Data
	KindStderr                        // Data
	KindStop                          // empty: ends the command, if it still runs
	KindRead                          // Read, answered by the content as KindData, and then its File
	KindWrite                         // Write, the content as KindData, and then its File; answered by Empty
	KindData                          // Data, empty at the end
	KindSecrets                       // Secrets, answered by Places
)

// InputWindow is how many KindStdin may be without their KindTaken. It lets the
// agent always read on, and so hear of a stop, whatever the command does.
const InputWindow = 128

// StopGrace is how long a command has between SIGTERM and SIGKILL.
const StopGrace = 2 * time.Second

// Exec runs a command.
type Exec struct {
	Args, Env []string
	// Dir is relative to the root, or absolute, or starts with ~/.
	Dir     string
	Timeout time.Duration
}

// Code implements codec.Value.
func (m *Exec) Code(c *codec.Codec) {
	c.Strings(&m.Args)
	c.Strings(&m.Env)
	c.String(&m.Dir)
	codec.Uint(c, &m.Timeout)
	c.Require(len(m.Args) > 0)
}

// Exited is how a command ended.
type Exited struct {
	Status   uint8
	TimedOut bool
}

// Code implements codec.Value.
func (m *Exited) Code(c *codec.Codec) {
	codec.Uint(c, &m.Status)
	c.Bool(&m.TimedOut)
}

// Data is a piece of a stream.
type Data []byte

// Code implements codec.Value.
func (m *Data) Code(c *codec.Codec) { c.Bytes((*[]byte)(m)) }
