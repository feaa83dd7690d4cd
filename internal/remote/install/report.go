package install

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
)

const (
	// maxNoise bounds what a login may print before the script's first word.
	maxNoise = 1 << 20
	// MaxRemoteText bounds how much of the remote's words an error quotes.
	MaxRemoteText = 1 << 10
)

// Codes of failures that callers act on.
const (
	CodeUpload  = "agent_upload"
	CodeMangled = "channel_mangled"
)

var (
	systems  = map[string]string{"Linux": "linux", "Darwin": "darwin"}
	machines = map[string]string{"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
	// machineOf holds what `uname -m` prints on each platform that has an agent.
	machineOf = map[string]string{
		"linux/amd64": "x86_64", "linux/arm64": "aarch64", "darwin/amd64": "x86_64", "darwin/arm64": "arm64",
	}
)

// Report is what a script says once it has looked for the agent.
type Report struct {
	Platform  string
	Installed bool
	HasXZ     bool
}

// Reports picks a script's lines out of whatever else the remote prints.
type Reports struct {
	// In is the remote's output, from the end of the last line that was returned.
	In *bufio.Reader
	// Noise is the end of what was skipped, which may say why the script never ran.
	Noise string
	// Echo is how many more bytes to skip, for a channel that repeats its input.
	Echo  int
	token string
}

// NewReports reads the output of a script that was given token.
func NewReports(output io.Reader, token string) *Reports {
	return &Reports{In: bufio.NewReader(output), token: token}
}

// Line returns what the script says next. Its failures come as errors.
func (r *Reports) Line() (string, error) {
	for skipped := 0; skipped <= maxNoise+r.Echo; {
		line, err := r.In.ReadSlice('\n')
		if said, ok := strings.CutPrefix(string(line), r.token+" "); ok && err == nil {
			said = strings.TrimRight(said, "\r\n")
			if failure, ok := strings.CutPrefix(said, "fail "); ok {
				kind, text, _ := strings.Cut(failure, " ")
				return "", scriptFailure(kind, text)
			}
			return said, nil
		}
		skipped += len(line)
		r.Noise += string(line)
		r.Noise = r.Noise[max(len(r.Noise)-MaxRemoteText, 0):]
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
	return "", Garbled()
}

// Next returns the line that the shell function report prints.
func (r *Reports) Next() (Report, error) {
	line, err := r.Line()
	if err != nil {
		return Report{}, err
	}
	words := strings.Fields(line)
	if len(words) < 3 || words[0] != "run" && words[0] != "need" {
		return Report{}, Garbled()
	}
	system, machine := words[1], words[2]
	if systems[system] == "" || machines[machine] == "" {
		return Report{}, fault.New(fault.Failed, "unsupported_platform",
			fmt.Sprintf("sow has no agent for the remote's platform, %.40q", system+" "+machine),
			"use a Linux or macOS remote on amd64 or arm64")
	}
	return Report{
		Platform:  systems[system] + "/" + machines[machine],
		Installed: words[0] == "run",
		HasXZ:     slices.Contains(words[3:], "xz"),
	}, nil
}

// Garbled is the error for output that no script of sow's prints.
func Garbled() error {
	return fault.New(fault.Failed, "remote_garbled", "the remote printed something other than an answer to sow",
		"check that its login runs commands, prints little, and has uname")
}

// Mangled is the error for a channel that does not carry bytes as they are.
func Mangled() error {
	return fault.Transient(CodeMangled, "the channel to the remote changes the bytes that it carries",
		"run the same command again, and sow will send text")
}

func scriptFailure(kind, said string) error {
	switch kind {
	case "space":
		return WithRemoteText(fault.Transient("disk_full", "the remote's disk is full",
			"free some space there, or name a directory on another disk with --remote-state"), said)
	case "state":
		return WithRemoteText(fault.New(fault.Failed, "remote_state",
			"the remote has no state directory where sow can write and run its agent",
			"name one with --remote-state DIR"), said)
	case "tool":
		return WithRemoteText(fault.New(fault.Failed, "remote_tool_missing",
			"the remote lacks a program that sow needs to install its agent",
			"install it there; busybox is enough"), said)
	case "upload":
		return WithRemoteText(fault.Transient(CodeUpload, "sow's agent did not arrive intact, and was discarded",
			"run the same command again"), said)
	case "mangled":
		return Mangled()
	}
	return Garbled()
}

// WithRemoteText gives e the start of text as its cause.
func WithRemoteText(e *fault.Error, text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return e
	}
	if len(text) > MaxRemoteText {
		text = text[:MaxRemoteText] + "..."
	}
	return e.Because(errors.New(text))
}
