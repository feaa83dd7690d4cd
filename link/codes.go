package link

// The values of [Error.Code] that programs most often act on. docs/json.md describes them and the rest.
const (
	// The run was cut short. The next one resumes.
	CodeConnectionLost = "connection_lost"
	CodeStalled        = "stalled"
	CodeInterrupted    = "interrupted"
	CodeTimeout        = "timeout"

	// The call goes on with the option Yes.
	CodeMassDeletion = "mass_deletion"
	CodeNeedsYes     = "needs_yes"

	// The remote is not this link's. The call goes on with the option Adopt.
	CodeTargetNotEmpty = "target_not_empty"
	CodeRemoteReplaced = "remote_replaced"
	CodeRemoteUnknown  = "remote_unknown"

	// A seed fills the remote.
	CodeRemoteMissing  = "remote_missing"
	CodeRemoteEmptied  = "remote_emptied"
	CodeSeedIncomplete = "seed_incomplete"

	// The command was not run. The call goes on with the option AllowConflicts.
	CodePushIncomplete = "push_incomplete"

	CodeNoLink        = "no_link"         // the directory has no such link
	CodeSeveralLinks  = "several_links"   // it has several, and none was named
	CodeLinkClosed    = "link_closed"     // the Link has been closed
	CodeLinkChanged   = "link_changed"    // the link was forgotten, or made anew, while it was open
	CodeNoMatch       = "no_match"        // there is no such path; the error is also an fs.ErrNotExist
	CodeExists        = "exists"          // the name is taken; the error is also an fs.ErrExist
	CodeNotEmpty      = "not_empty"       // the directory holds something
	CodeNotADirectory = "not_a_directory" // the path, or a part of it, is a file
	CodeFileChanged   = "file_changed"    // a conditional write found another version
)

// CodeCloneNotEmpty is the [Error.Code] of a clone into a directory that has files.
const CodeCloneNotEmpty = "clone_not_empty"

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

// CodeWorkspaceGone is the [Error.Code] for a workspace that was moved or removed while its link was open.
const CodeWorkspaceGone = "workspace_gone"

// NoteNotCheckedOut is the [Note.Code] for edits that wait, since git on the other side has not checked their path out.
const NoteNotCheckedOut = "git_not_checked_out"

// The values of [Note.Code] for a directory that is not the one that the link last saw.
const (
	NoteWorkspaceReplaced = "workspace_replaced" // the local root lacks work of the remote's, which a pull brings again
	NoteUnmounted         = "unmounted"          // a volume is away, so nothing in it is carried
)
