package bootstrap

import (
	"bufio"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

var (
	//go:embed launch.sh
	launchSource string
	//go:embed install.sh
	installSource string
)

// maxNoise bounds what a login may print before the script's first word.
const maxNoise = 1 << 20

// launchScript starts the agent with the given hash, which may be empty.
func launchScript(o Options, hash string) string {
	remoteState, scan := o.RemoteState, ""
	if o.Scan {
		scan = "1"
	}
	if remoteState == "~" {
		remoteState = "."
	} else if rest, ok := strings.CutPrefix(remoteState, "~/"); ok {
		remoteState = "./" + rest
	}
	return "o=" + quote.Shell(remoteState) + " n=" + hash + " SOW_LINK=" + quote.Shell(o.Link) + " SOW_SCAN=" + scan + "\n" + compact(launchSource, "\n")
}

// runOrders and installOrders answer a script that needs the agent.
func runOrders(token string, b *program) []byte {
	return fmt.Appendf(nil, "\n%s\nn=%s\n", token, b.hash)
}

func installOrders(token string, b *program, gzipSize int) []byte {
	return fmt.Appendf(nil, "\n%s\nn=%s s=%d z=%d; %s\n", token, b.hash, b.size, gzipSize, compact(installSource, " "))
}

// compact drops comments and indentation, and joins the remaining lines.
func compact(source, separator string) string {
	var lines []string
	for line := range strings.Lines(source) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, separator)
}

// report is what the script says once it has looked for the agent.
type report struct {
	running         bool
	system, machine string   // as uname prints them
	installed       []string // file names of the agents that are there
}

func (r report) has(b *program) bool {
	return slices.Contains(r.installed, "sow-"+b.hash+"-"+r.machine)
}

var (
	systems  = map[string]string{"Linux": "linux", "Darwin": "darwin"}
	machines = map[string]string{"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
)

func (r report) platform() (string, error) {
	if systems[r.system] == "" || machines[r.machine] == "" {
		return "", fault.New(fault.Failed, "unsupported_platform",
			fmt.Sprintf("sow has no agent for the remote's platform, %.40q", r.system+" "+r.machine),
			"use a Linux or macOS remote on amd64 or arm64")
	}
	return systems[r.system] + "/" + machines[r.machine], nil
}

// reportReader picks the script's lines out of whatever else the remote prints.
type reportReader struct {
	in    *bufio.Reader
	token string
	// noise is the end of what was skipped, which may say why the script never ran.
	noise string
}

func (r *reportReader) next() (report, error) {
	for skipped := 0; skipped <= maxNoise; {
		line, err := r.in.ReadSlice('\n')
		if rest, ok := strings.CutPrefix(string(line), r.token+" "); ok && err == nil {
			return parseReport(strings.Fields(rest))
		}
		skipped += len(line)
		r.noise += string(line)
		r.noise = r.noise[max(len(r.noise)-maxRemoteText, 0):]
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return report{}, err
		}
	}
	return report{}, garbled()
}

func parseReport(words []string) (report, error) {
	switch {
	case len(words) >= 2 && words[0] == "fail":
		return report{}, scriptFailure(words[1], strings.Join(words[2:], " "))
	case len(words) >= 3 && (words[0] == "run" || words[0] == "need"):
		return report{running: words[0] == "run", system: words[1], machine: words[2], installed: words[3:]}, nil
	}
	return report{}, garbled()
}

func garbled() error {
	return fault.New(fault.Failed, "remote_garbled", "the remote printed something other than an answer to sow",
		"check that its login runs commands, prints little, and has uname")
}
