package link

// Progress is how far an operation has come.
type Progress struct {
	// Phase is "waiting" (for another command's lock), "connecting", "git", "sending", "packing" or "receiving".
	Phase             string
	Files, TotalFiles int
	Bytes, TotalBytes int64
}
