package link

// CodeWorkspaceGone is the [Error.Code] for a workspace that was moved or removed while its link was open.
const CodeWorkspaceGone = "workspace_gone"

// The values of [Note.Code] for a directory that is not the one that the link last saw.
const (
	NoteWorkspaceReplaced = "workspace_replaced" // the local root lacks work of the remote's, which a pull brings again
	NoteUnmounted         = "unmounted"          // a volume is away, so nothing in it is carried
)
