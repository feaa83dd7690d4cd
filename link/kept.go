package link

// The values of [Error.Code] about versions that sow has displaced.
const (
	CodeNothingToRestore = "nothing_to_restore" // no operation displaced the path
	CodeKeptFull         = "kept_full"          // the remote has no room to keep the version that a write would displace
)

// The values of [Note.Code] about them.
const (
	NoteLateWrite     = "late_write"     // a program wrote to a file after sow had replaced or removed it
	NoteRestoreUndone = "restore_undone" // what an undo took back was a restore
	NoteDiscarded     = "discarded"      // a reset discards work on the remote
)
