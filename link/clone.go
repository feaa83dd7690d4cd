package link

// CodeCloneNotEmpty is the [Error.Code] of a clone into a directory that has files.
const CodeCloneNotEmpty = "clone_not_empty"
