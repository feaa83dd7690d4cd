package pullback

import (
	"context"
	"slices"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// ExitBrokenPipe is the exit code of a command that was ended because the reader of its output had gone.
const ExitBrokenPipe = 128 + int(syscall.SIGPIPE)

// RunOptions describe a command, and the push and the pull around it.
type RunOptions struct {
	seed.ExecOptions
	// NoPush and NoPull leave those steps out.
	NoPush, NoPull bool
	// AllowConflicts runs the command although the push left something to decide.
	// For those paths the command sees the remote's version.
	AllowConflicts bool
	// DryRun reports what the push would send, and runs nothing.
	DryRun bool
	// Yes allows the push and the pull to delete most of a side's files.
	Yes bool
	// Pushed, if set, is given the push's result before any of the command's output is passed on.
	Pushed func(*Result)
}

// RunResult has a part for each step that was completed.
type RunResult struct {
	Push *Result `json:"push,omitempty"`
	// ExecResult is nil if the command did not run to its end.
	*seed.ExecResult
	Pull *Result `json:"pull,omitempty"`
}

// Run pushes, runs a command on the remote, and pulls, even if the command failed.
//
// A command that fails is no error, and neither is a conflict: each step's result
// lists its own. But unless AllowConflicts is set, the command does not run after
// a push that left something to decide, and the error is [link.CodePushIncomplete].
// On a link that follows events, the three steps take one round trip together, and a second to fetch edits.
// The result is never nil. With an error, it has the steps before that.
func Run(ctx context.Context, l *Link, o RunOptions) (*RunResult, error) {
	result := new(RunResult)
	if err := o.Check(); err != nil {
		return result, err
	}
	allows := func(pushed *Result) bool { return o.AllowConflicts || !blocksCommand(pushed) }
	var turn *session.Turn
	if !o.NoPush && !o.DryRun && o.Terminal == nil {
		ctx, turn = session.Of(l).NewTurn(ctx, allows, !o.NoPull)
	}
	cmd := newCommand(ctx, l, o.ExecOptions)
	defer cmd.abandon()
	if turn != nil {
		cmd.send()
	}
	if !o.NoPush {
		pushed, err := seed.Push(ctx, l, seed.Options{DryRun: o.DryRun, Yes: o.Yes, ForCommand: true})
		if err != nil {
			return result, err
		}
		result.Push = pushed
		if o.Pushed != nil {
			o.Pushed(pushed)
		}
		if !turn.Started() && !allows(pushed) {
			return result, fault.New(fault.Pending, link.CodePushIncomplete, "the push left something to decide, so the command was not run",
				"settle what `sow status` lists, or run it all the same with --allow-conflicts")
		}
	}
	if o.DryRun {
		return result, nil
	}
	ran, err := cmd.run()
	if err != nil {
		return result, err
	}
	result.ExecResult = &ran
	if o.NoPull {
		return result, nil
	}
	pulled, err := Pull(ctx, l, Options{Yes: o.Yes})
	if err == nil {
		result.Pull = pulled
	}
	return result, err
}

// blocksCommand reports whether a push left something that a command must not run without.
// A database in use does not count, nor does work that the remote discarded, nor a branch that waits for those.
func blocksCommand(pushed *Result) bool {
	excused := false
	for _, problem := range pushed.Problems {
		if problem.Cause == link.Busy || problem.Cause == link.Discarded {
			excused = true
		} else if problem.Cause.Pending() {
			return true
		}
	}
	return slices.ContainsFunc(pushed.Notes, func(n link.Note) bool { return n.Pending && (!excused || n.Code != "git_not_moved") })
}
