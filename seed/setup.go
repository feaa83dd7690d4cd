package seed

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/remote/relay"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
	"golang.org/x/sync/errgroup"
)

// The record that setup has run is a file on the remote, so that it comes and
// goes with what setup made. The scripts get its path as $1 and its text as $2.
const (
	hasRecord    = `read -r record <"$1" && [ "$record" = "$2" ]`
	runAndRecord = `/bin/sh -c "$3" || exit; command -p mkdir -p .sow && echo '*' >.sow/.gitignore && echo "$2" >"$1"`
)

// setup returns the link's setup. A local target is this machine, on which a project's files choose no command.
func (f *firstRun) setup() settings.Setup {
	if f.Target.Kind == transport.Local {
		return settings.SetupOf(f.Link.Settings, config.Setup{})
	}
	return settings.SetupOf(f.Link.Settings, f.Settings.File.Setup)
}

func (f *firstRun) noteIgnoredSetup() {
	if f.setup().Command == "" && f.Settings.File.Setup.Command != "" {
		f.done.Setup = link.SetupSkipped
		f.done.Note("setup_not_local", "the setup command of sow.toml is not run, since the target is on this machine",
			"if you trust it, give it with --setup")
	}
}

func (f *firstRun) setupScript(script string) []string {
	record := manifest.Sum([]byte(f.Link.SetupNonce + f.setup().Command)).String()
	return []string{"/bin/sh", "-c", script, "sow", ".sow/setup-" + f.Link.ID, record}
}

// setupDue reports whether there is a setup command that has not yet succeeded in this workspace.
func (f *firstRun) setupDue(ctx context.Context) (bool, error) {
	if command := f.setup().Command; command == "" || f.Link.SetupNonce == "" {
		return command != "", nil
	}
	found, err := Exec(ctx, f.link, ExecOptions{Args: f.setupScript(hasRecord)})
	if err == nil && found.Exit == 0 {
		f.done.Setup = link.SetupDone
	}
	return err == nil && found.Exit != 0, err
}

// runSetup runs the setup command if that is due, and meanwhile uses the idle link for other work.
func (f *firstRun) runSetup(ctx context.Context, meanwhile func() error) (err error) {
	f.noteIgnoredSetup()
	due, err := f.setupDue(ctx)
	if !due {
		return err
	}
	env, err := f.setup().Environment()
	if err == nil && f.Link.SetupNonce == "" {
		err = f.editLink(ctx, func(l *registry.Link) { l.SetupNonce = rand.Text() })
	}
	if err != nil {
		return err
	}
	f.session.Progress.Phase(link.PhaseSetup)
	var beside errgroup.Group
	beside.Go(meanwhile)
	defer func() {
		if beside.Wait() != nil && err == nil {
			// The command may have been in its way, as by keeping git busy.
			err = meanwhile()
		}
	}()
	var end relay.Tail
	output := f.options.SetupOutput
	if output == nil {
		output = &end
	}
	ran, err := Exec(ctx, f.link, ExecOptions{
		Args: append(f.setupScript(runAndRecord), f.setup().Command), Env: env,
		Timeout: f.options.SetupTimeout, Stdout: output, Stderr: output,
	})
	if err != nil {
		return err
	}
	if ran.Exit != 0 {
		return f.setupFailed(ran, strings.TrimSpace(string(end)))
	}
	f.done.Setup = link.SetupRan
	f.done.Note("setup_ran", "ran the setup command", "")
	return nil
}

func (f *firstRun) setupFailed(ran ExecResult, output string) error {
	message := fmt.Sprintf("the files arrived, but the setup command exited with status %d", ran.Exit)
	if ran.TimedOut {
		message = "the files arrived, but the setup command was ended after " + f.options.SetupTimeout.String()
	}
	if output != "" {
		message += ":\n" + output
	}
	return fault.New(fault.Failed, "setup_failed", message, "correct it, then run the same command again")
}
