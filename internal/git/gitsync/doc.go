// Package gitsync carries git between the two ends of a link, as objects. It
// never writes a working file: that is the job of the engine around it.
//
// Both ends read a [State] with [ReadState]. The agent also calls [Serve]
// and [OpenBlobs]. All else hangs off [Link] and runs on the host alone, so the
// linker leaves it out of the agent.
//
//	push:   Link.Push, the engine sends files, Push.Finish
//	pull:   Link.Pull, the engine applies files, Pull.Prepare, store the Undo, Pull.Finish
//	join:   Link.Compare, Comparison.Join, Join.Prepare, store the Undo, the engine applies files, Join.Finish
//	apart:  Link.Follows or Link.Leads; else Link.NameWork or Link.Give
//	review: Link.Review
//	undo:   Revert
//
// Each of these may be begun again, and the link's [Memory] should be stored after
// each step. When there is nothing to carry, no step starts a process or sends a
// message.
//
// A step stops at its first failure, and returns that. The context that begins a
// push, a pull or a comparison serves all its later steps, and ends its gits.
//
// Paths are relative to the workspace and use slashes. Notes and errors may
// hold remote text: escape them for terminals.
package gitsync
