package protocol

import (
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/remote/wire"
)

// The kinds of message about commands and single files. While a command runs, both ends speak at will.
const (
	KindCall   wire.Kind = 64 + iota // Hello, with no answer: one of the requests below follows
	KindExec                         // Exec, answered by Exited
	KindStdin                        // Data, empty at the end
	KindResize                       // WindowSize
	KindStdout                       // Data
	KindStderr                       // Data
	KindRead                         // Read, answered by the content as KindData, and then its File
	KindWrite                        // Write, the content as KindData, and then its File; answered by Displaced
	KindData                         // Data, empty at the end
	KindStat                         // Lookup, answered by an Entry
	KindList                         // Lookup, answered by Entries
	KindMkdir                        // Edit, answered by Empty, as are the next two
	KindRemove
	KindRename
	KindSecrets // Secrets, answered by Places
)

// StopGrace is how long a command has between SIGTERM and SIGKILL.
const StopGrace = 2 * time.Second

// Exec runs a command.
type Exec struct {
	Args, Env []string
	// Dir is relative to the root, or absolute, or starts with ~/.
	Dir     string
	Timeout time.Duration
	// Terminal, unless zero, is the size of the terminal that the command gets in place of pipes.
	Terminal WindowSize
	// Turn, unless zero, holds the command until a [Proceed] names it.
	Turn uint64
}

// Valid reports whether there is a command.
func (m *Exec) Valid() bool { return len(m.Args) > 0 }

// WindowSize is a terminal's, in characters.
type WindowSize struct{ Rows, Columns uint16 }

// Exited is how a command ended.
type Exited struct {
	Status   uint8
	TimedOut bool
}

// Data is a piece of a stream.
type Data []byte

// Code implements codec.Value.
func (m *Data) Code(c *codec.Codec) { c.Bytes((*[]byte)(m)) }
