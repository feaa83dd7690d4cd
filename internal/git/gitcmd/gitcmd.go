// Package gitcmd is the one place that runs the user's git.
package gitcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// dropped lists the variables that would point git at another repository than
// the one asked for, or change how it reads arguments. Git sets several of
// them for hooks and aliases, from which sow may be run.
var dropped = []string{
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_ATTR_SOURCE", "GIT_CEILING_DIRECTORIES", "GIT_COMMON_DIR",
	"GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_DIFF_OPTS", "GIT_DIR", "GIT_EXTERNAL_DIFF",
	"GIT_GLOB_PATHSPECS", "GIT_GRAFT_FILE", "GIT_ICASE_PATHSPECS", "GIT_IMPLICIT_WORK_TREE",
	"GIT_INDEX_FILE", "GIT_INTERNAL_SUPER_PREFIX", "GIT_LITERAL_PATHSPECS", "GIT_NAMESPACE",
	"GIT_NOGLOB_PATHSPECS", "GIT_NO_REPLACE_OBJECTS", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
	"GIT_QUARANTINE_PATH", "GIT_REPLACE_REF_BASE", "GIT_SHALLOW_FILE", "GIT_WORK_TREE",
}

var (
	fixedEnv = []string{
		"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1",
		"GIT_DISCOVERY_ACROSS_FILESYSTEM=1", // as Find does
	}
	// Before 2.36, git took any core.fsmonitor but the empty one for a command.
	fixedArgs = []string{"--no-pager", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor="}
)

// pipeGrace bounds the wait for children of git that outlive it and hold its pipes.
const pipeGrace = 5 * time.Second

// briefWriters are left to finish when their context ends. They do little but take a lock,
// and a signal that comes just as git takes one leaves it behind, which stops every later command.
var briefWriters = []string{"config", "symbolic-ref", "update-ref"}

// Command prepares git to run in dir, on the repository found there, with no
// hooks, file system monitor, pager, terminal prompts, optional locks or lazy
// fetches. Callers may append to its Env; the last value of a variable wins.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(fixedArgs, args)...)
	cmd.Dir = dir
	// Git removes its lock files if it is asked to stop. It is killed only after the delay.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if slices.Contains(briefWriters, subcommand(args)) {
		cmd.Cancel = nil
	}
	cmd.WaitDelay = pipeGrace
	cmd.Env = slices.Concat(WithoutRepository(cmd.Environ()), fixedEnv, withoutHooks(ctx, dir, args))
	return cmd
}

// Run runs a [Command] that was made with ctx. The error quotes git's standard
// error and wraps the *exec.ExitError. It is the context's error if that ended git.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	err := start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if said := bytes.TrimSpace(stderr.Bytes()); len(said) > 0 {
		err = fmt.Errorf("%s (%w)", said, err)
	}
	return fmt.Errorf("git %s: %w", subcommand(cmd.Args[1:]), err)
}

// start is cmd.Start, with the true cause at the limit of open files. The child first moves its
// descriptors above the highest that is open, and past the limit that fails as a bad descriptor.
func start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if errors.Is(err, syscall.EBADF) {
		return &os.PathError{Op: "fork/exec", Path: cmd.Path, Err: syscall.EMFILE}
	}
	return err
}

// Output runs git in dir as [Run] does, and returns its standard output, also when it fails.
func Output(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return output(ctx, Command(ctx, dir, args...))
}

func output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	var out bytes.Buffer
	cmd.Stdout = &out
	err := Run(ctx, cmd)
	return out.Bytes(), err
}

// subcommand names a command without its arguments, which may hold URLs.
func subcommand(args []string) string {
	for i := 0; i < len(args); i++ {
		switch {
		case args[i] == "-c" || args[i] == "-C":
			i++
		case !strings.HasPrefix(args[i], "-"):
			return args[i]
		}
	}
	return "command"
}

// WithoutRepository takes out of an environment the variables that tie git to one
// repository. Git sets them for its hooks, from which sow may be run.
func WithoutRepository(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(dropped, name)
	})
}
