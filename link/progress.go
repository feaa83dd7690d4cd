package link

// Phase is the part of an operation that is under way. It is a plain string, and more may be added.
type Phase = string

// The phases.
const (
	PhaseWaiting    Phase = "waiting" // for another command's lock
	PhaseConnecting Phase = "connecting"
	PhaseGit        Phase = "git"
	PhaseSending    Phase = "sending"
	PhasePacking    Phase = "packing"
	PhaseSetup      Phase = "setup"
	PhaseReceiving  Phase = "receiving"
)

// Progress is how far an operation has come.
type Progress struct {
	Phase Phase
	// Files and Bytes are done so far, of the totals. All are zero in a phase with nothing to count.
	Files, TotalFiles int
	Bytes, TotalBytes int64
}
