package transport

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	shareFor = 10 * time.Minute
	// maxSocketDir is what macOS's 103 bytes of socket path leave after a slash,
	// the target's key, the 40 digits of %C and the 17 that ssh adds while binding.
	maxSocketDir = 103 - 1 - keyDigits - 40 - 17
	keyDigits    = 8
)

// streamOptions make a session a plain byte stream that gives the remote no
// way back. There is no ConnectTimeout: it would run during a jump host's prompt.
var streamOptions = []string{
	"-T", "-a", "-x",
	"-o", "ClearAllForwardings=yes", "-o", "Tunnel=no",
	"-o", "PermitLocalCommand=no",
	"-o", "ServerAliveInterval=15", "-o", "ServerAliveCountMax=4",
}

// antidotes undo settings that only newer clients know, so each is passed only
// to a client that reports the setting.
var antidotes = map[string]string{
	ownCommand:                    "RemoteCommand=none",
	"stdinnull yes":               "StdinNull=no",
	"sessiontype none":            "SessionType=default",
	"sessiontype subsystem":       "SessionType=default",
	"forkafterauthentication yes": "ForkAfterAuthentication=no",
}

// Settings that count whatever their value is.
const (
	ownSharing = "controlpath"
	ownCommand = "remotecommand"
)

func (t Target) login() string {
	if t.User == "" {
		return t.Host
	}
	return t.User + "@" + t.Host
}

func sshDestination(t Target) []string {
	if t.Port == 0 {
		return []string{t.login()}
	}
	return []string{"-p", strconv.Itoa(t.Port), t.login()}
}

func sshOptions(ctx context.Context, t Target, controlDir string) []string {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, sshDestination(t))))[:keyDigits]
	share := controlDir != "" && makePrivateDir(controlDir)
	var settings []string
	if share {
		settings = rememberedSettings(ctx, t, filepath.Join(controlDir, key))
	} else {
		settings = userSettings(ctx, t)
	}
	options := slices.Clone(streamOptions)
	for _, setting := range settings {
		if antidote, ok := antidotes[setting]; ok {
			options = append(options, "-o", antidote)
		}
	}
	if !share || slices.Contains(settings, ownSharing) {
		return options
	}
	if len(controlDir) > maxSocketDir || strings.ContainsAny(controlDir, "%$~") {
		// Named after controlDir, so that separate state keeps separate connections.
		sum := sha256.Sum256([]byte(controlDir + key))
		controlDir, key = fmt.Sprintf("/tmp/sow-ssh-%d", os.Geteuid()), fmt.Sprintf("%x", sum)[:keyDigits]
		if !makePrivateDir(controlDir) {
			return options
		}
	}
	// With %C in the name, an alias that now leads elsewhere gets a new connection.
	return append(options, "-S", filepath.Join(controlDir, key+"%C"),
		"-o", "ControlMaster=auto", "-o", fmt.Sprintf("ControlPersist=%.0f", shareFor.Seconds()))
}

// userSettings returns the parts of the user's configuration for t that change
// how ssh must be run. If ssh cannot tell, the real connection will say why.
func userSettings(ctx context.Context, t Target) []string {
	cmd := exec.CommandContext(ctx, "ssh", append([]string{"-G"}, sshDestination(t)...)...)
	cmd.WaitDelay = exitGrace
	out, _ := cmd.Output()
	var settings []string
	for line := range strings.SplitSeq(string(out), "\n") {
		name, value, _ := strings.Cut(line, " ")
		if (name == ownSharing || name == ownCommand) && value != "none" {
			settings = append(settings, name)
		} else if _, ok := antidotes[line]; ok {
			settings = append(settings, line)
		}
	}
	return settings
}

// rememberedSettings keeps userSettings in a file for a minute: asking costs
// as much as a whole command on a shared connection.
func rememberedSettings(ctx context.Context, t Target, file string) []string {
	if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()).Abs() < time.Minute {
		if saved, err := os.ReadFile(file); err == nil && strings.HasSuffix(string(saved), "\n") {
			return strings.Split(string(saved), "\n")
		}
	}
	settings := userSettings(ctx, t)
	if ctx.Err() == nil {
		_ = os.WriteFile(file, []byte(strings.Join(settings, "\n")+"\n"), 0o600)
	}
	return settings
}

// makePrivateDir reports whether dir is a directory in which no other user can plant a socket.
func makePrivateDir(dir string) bool {
	if os.MkdirAll(dir, 0o700) != nil {
		return false
	}
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && info.Mode().Perm()&0o022 == 0 &&
		int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
