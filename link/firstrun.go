package link

// FirstRun is what a seed did besides copying files.
type FirstRun struct {
	// Machine is set if the transport provides machines: see transport.Provisioner.
	Machine *Machine `json:"machine,omitempty"`
	// Sprite is Machine, if that is a Sprite.
	Sprite *Machine `json:"sprite,omitempty"`
	// Setup is empty if there is no setup command.
	Setup SetupState `json:"setup,omitempty"`
}

// Machine is the sandbox that a seed went to.
type Machine struct {
	Name string `json:"name"`
	// Created means that this run made it, and Owned that this installation did.
	Created bool `json:"created"`
	Owned   bool `json:"owned"`
	// Checkpoint is the id of the first-run checkpoint, if one was asked for.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// SetupState is what became of the setup command.
type SetupState string

// The states of a setup command.
const (
	SetupRan     SetupState = "ran"     // it ran now, and succeeded
	SetupDone    SetupState = "done"    // an earlier seed ran it
	SetupSkipped SetupState = "skipped" // a note says why
)
