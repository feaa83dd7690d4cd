package protocol

import "github.com/sow/sow/internal/wire"

// FirstCommand is the first kind of message that is about commands and single files, not the sync.
const FirstCommand wire.Kind = 20
