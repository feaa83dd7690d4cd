package link

import "time"

// LaneState is how far a lane's preparation got.
type LaneState string

// The states of a receipt. All but LanePreparing are final.
const (
	LanePreparing   LaneState = "preparing"
	LanePrepared    LaneState = "prepared"
	LaneSetupFailed LaneState = "setup_failed"
	LaneInterrupted LaneState = "interrupted"
)

// LaneReceipt records the preparation of one lane. It holds no secret, no card text and no remote output.
type LaneReceipt struct {
	Version    uint64    `json:"version"`
	ID         string    `json:"id"`
	Sprite     string    `json:"sprite"`
	State      LaneState `json:"state"`
	Checkpoint string    `json:"checkpoint"`
	// Repo and Branch are empty for a lane made from the local workspace.
	Repo   string `json:"repo,omitempty"`
	Branch string `json:"branch,omitempty"`
	// WorkPath and CardPath are on the Sprite.
	WorkPath   string `json:"work_path"`
	CardPath   string `json:"card_path"`
	CardSHA256 string `json:"card_sha256"`
	// ExitCode is that of the clone or the setup command, with LaneSetupFailed.
	ExitCode int `json:"exit_code,omitempty"`
	// ErrorCode is the fault code of a failure that sow lived to record.
	ErrorCode string    `json:"error_code,omitempty"`
	Started   time.Time `json:"started"`
	Finished  time.Time `json:"finished,omitzero"`
	// Path is where the receipt is, on this machine.
	Path string `json:"path"`
}

// LaneBaseline is the checkpoint that every lane starts from.
type LaneBaseline struct {
	Checkpoint string    `json:"checkpoint"`
	Baked      time.Time `json:"baked"`
}

// LaneStatus is what is known of a Sprite's lanes.
type LaneStatus struct {
	Sprite string `json:"sprite"`
	// Busy reports that another command holds the Sprite, so that the proof was not tried.
	Busy bool `json:"busy"`
	// Baseline is nil if none was baked here.
	Baseline *LaneBaseline `json:"baseline"`
	Proven   bool          `json:"proven"`
	// Doubt and Next say why the proof failed, and what to do.
	Doubt string `json:"doubt,omitempty"`
	Next  string `json:"next,omitempty"`
	// Lane is the id of the lane that is on the Sprite now, if any.
	Lane string `json:"lane,omitempty"`
	// Receipts is oldest first.
	Receipts []LaneReceipt `json:"receipts"`
}
