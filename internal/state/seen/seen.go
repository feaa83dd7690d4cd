// Package seen remembers how a link's remote last stood, so that it can be shown without waking that.
// It is only for people: what cannot be written or read counts as never seen.
package seen

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
)

// The record is a link.RemoteState as JSON. Its time is the file's, so that seeing the same again writes nothing.
var format = durable.Format{Name: "seen", Version: 1}

func path(linkDir string) string { return filepath.Join(linkDir, "seen") }

// Save stores the state of the link whose own is in linkDir.
func Save(linkDir string, state link.RemoteState) {
	at := state.Seen
	state.Seen = time.Time{}
	record, err := json.Marshal(state)
	if stored, _ := format.Read(path(linkDir)); err == nil && !bytes.Equal(stored, record) {
		err = format.WriteCache(path(linkDir), record)
	}
	if err == nil {
		_ = os.Chtimes(path(linkDir), at, at)
	}
}

// Load returns what was last saved, or nil.
func Load(linkDir string) *link.RemoteState {
	state := new(link.RemoteState)
	record, err := format.Read(path(linkDir))
	if err != nil || json.Unmarshal(record, state) != nil {
		return nil
	}
	if info, err := os.Stat(path(linkDir)); err == nil {
		state.Seen = info.ModTime()
	}
	return state
}
