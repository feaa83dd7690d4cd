package transport

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/sow/sow/internal/base/fault"
)

// Options adjusts how ssh targets are reached.
type Options struct {
	// RSH replaces ssh. It is split into words as a shell would, and run as
	// RSH [user@]host remote-command..., with no options added.
	RSH string
	// ControlDir is a private directory for the sockets of shared ssh
	// connections, made if it is missing. If it is empty, none is shared
	// unless the user's ssh configuration says so.
	ControlDir string
}

// client is a Transport that runs a local program for each script.
type client struct {
	target  Target
	program string
	args    func(ctx context.Context, script string) []string
}

// New returns the Transport for a target of any kind but Sprite, which package
// transport/sprite serves. It does not connect.
func New(t Target, o Options) (Transport, error) {
	if t.Kind != Local {
		if err := t.checkPlace(); err != nil {
			return nil, err
		}
	}
	if o.RSH != "" {
		return newRSH(t, o.RSH)
	}
	switch t.Kind {
	case Custom:
		return nil, fault.New(fault.Usage, "no_transport", "only the program that made this link can reach "+t.Host,
			"use that program, or give a command that reaches the sandbox with --rsh")
	case Local:
		return execClient(t, "/bin/sh"), nil
	case SSH:
		return client{t, "ssh", func(ctx context.Context, script string) []string {
			return slices.Concat(sshOptions(ctx, t, o.ControlDir), sshDestination(t), remoteCommand(script))
		}}, nil
	case Docker, Podman:
		return execClient(t, string(t.Kind), slices.Concat(
			[]string{"exec", "-i"}, option("--user", t.User), []string{t.Host, "sh"})...), nil
	case Kubernetes:
		return execClient(t, "kubectl", slices.Concat(
			[]string{"exec", "-i"}, option("--namespace", t.Namespace), []string{t.Host, "--", "sh"})...), nil
	}
	return nil, badTarget(fmt.Sprintf("no client program reaches a target of kind %q", t.Kind),
		"open a Sprite with package transport/sprite")
}

// execClient is for programs that pass arguments on untouched to the sh that prefix ends in.
func execClient(t Target, program string, prefix ...string) client {
	return client{t, program, func(_ context.Context, script string) []string {
		return slices.Concat(prefix, []string{"-c", script})
	}}
}

func newRSH(t Target, command string) (Transport, error) {
	words, err := shlex.Split(command)
	switch {
	case err != nil || len(words) == 0:
		return nil, fault.New(fault.Usage, "bad_rsh", "--rsh is blank or has an unclosed quote",
			"give it one command, as in --rsh 'ssh -p 2222'")
	case t.Kind != SSH:
		return nil, fault.New(fault.Usage, "bad_rsh", "--rsh applies only to HOST:PATH targets",
			"drop --rsh, or write the target as HOST:PATH")
	case t.Port != 0:
		return nil, fault.New(fault.Usage, "bad_rsh", "sow adds no options to --rsh, so it cannot pass on the target's port",
			fmt.Sprintf("move the port into the command, as in --rsh 'ssh -p %d'", t.Port))
	}
	return client{t, words[0], func(_ context.Context, script string) []string {
		return slices.Concat(words[1:], []string{t.login()}, remoteCommand(script))
	}}, nil
}

func (c client) Start(ctx context.Context, script string) (Conn, error) {
	if err := checkScript(script); err != nil {
		return nil, err
	}
	return startProcess(ctx, c, c.args(ctx, script))
}

func option(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name, value}
}

// remoteCommand returns words that run script in sh, both when they are joined
// and given to a login shell, as ssh does, and when they are run as they are.
//
// The script travels as a printf format, free of every character that sh, fish
// or tcsh treats specially between single quotes. A login shell strips those
// quotes, so that sh sees `_s=;BODY` and two spare arguments. With no login
// shell, sh sees an assignment of `;BODY`, and an eval that runs it.
func remoteCommand(script string) []string {
	var format strings.Builder
	for i, b := range []byte(script) {
		switch {
		case b == '\n':
			format.WriteString(`\n`)
		case b < ' ' || b > '~' || strings.IndexByte("'\"\\$`!%", b) >= 0 || i == 0 && b == '-':
			fmt.Fprintf(&format, `\%03o`, b)
		default:
			format.WriteByte(b)
		}
	}
	return []string{"sh", "-c", `_s=';unset _s;exec sh -c "$(printf "` + format.String() + `")"' eval 'eval ":$_s"'`}
}
