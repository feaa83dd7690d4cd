package registry

import (
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/manifest"
)

var intentFormat = durable.Format{Name: "intent", Version: 1}

// Intent is what an operation was about to do. It is durable before either tree changes.
type Intent struct {
	// Position is the baseline's when the intent was written. Once that has moved on, the intent is done.
	Position   int64
	Generation journal.Generation
	// Local means that the changes are made on the host, and not on the remote.
	Local bool
	// Changes are to the baseline. Each stands if the receiver turns out to hold its new version,
	// or where Writes has the path, that one's.
	Changes, Writes []manifest.Change
	// Operation is the ID of the undo data, if the changes are local.
	Operation int64
}

// Code implements codec.Value.
func (i *Intent) Code(c *codec.Codec) {
	codec.Uint(c, &i.Position)
	i.Generation.Code(c)
	c.Bool(&i.Local)
	c.Changes(&i.Changes)
	c.Changes(&i.Writes)
	c.Int(&i.Operation)
}

// Intents is the log of a link's open intents.
type Intents struct {
	log durable.Log
}

// Intents returns the intents that are open, given the baseline's position. One from
// further on shows that the journal has lost records, and must not vouch for the remote's generation.
func (l *Link) Intents(position int64) (*Intents, []Intent, error) {
	intents := &Intents{durable.Log{Format: intentFormat, Path: filepath.Join(l.Dir, "intent")}}
	records, err := intents.log.Read()
	var open []Intent
	for i := 0; i < len(records) && err == nil; i++ {
		var intent Intent
		err = codec.Decode(records[i], &intent)
		if intent.Position == position {
			open = append(open, intent)
		}
	}
	return intents, open, err
}

// Add appends an intent. Without flush it survives a kill, and perhaps not a crash of the machine.
func (i *Intents) Add(intent Intent, flush bool) error {
	return i.log.Append(codec.Append(nil, &intent), flush)
}

// Clear drops the intents, which the baseline has moved past.
func (i *Intents) Clear() error { return i.log.Clear() }
