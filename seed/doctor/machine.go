package doctor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sow/sow/internal/base/quote"
)

// probeMark starts each line of the probe's answer, which a login's own output may surround.
const probeMark = "sow-doctor "

// probe is the script that describes a machine, and the disk on which dir is or will be.
func probe(dir string) string {
	if rest, ok := strings.CutPrefix(dir+"/", "~/"); ok {
		dir = "./" + rest
	}
	return "d=" + quote.Shell(dir) + `
while [ ! -d "$d" ]; do d=$(dirname -- "$d") || break; done
echo
echo "` + probeMark + `system $(uname -sm)"
echo "` + probeMark + `git $(git --version 2>/dev/null)"
echo "` + probeMark + `disk $(cd -- "$d" && df -Pk . | tail -n 1)"
echo "` + probeMark + `watches $(cat /proc/sys/fs/inotify/max_user_watches 2>/dev/null)"`
}

// machine holds the probe's answers, by name.
type machine map[string]string

func parseMachine(output []byte) machine {
	m := machine{}
	for line := range strings.Lines(string(output)) {
		if answer, ok := strings.CutPrefix(line, probeMark); ok {
			name, value, _ := strings.Cut(answer, " ")
			m[name] = strings.TrimSpace(value)
		}
	}
	return m
}

func (s *side) checkMachine(m machine) {
	s.checkGit(m["git"])
	s.checkDisk(m["disk"], "the workspace")
	s.checkWatches(m["watches"])
}

func (s *side) checkGit(version string) {
	const oldest = 28
	var major, minor int
	_, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	switch {
	case err != nil:
		s.add("git", Warning, "git is not installed, so files sync and commits do not", "install git")
	case major < 2 || major == 2 && minor < oldest:
		s.add("git", Warning, version+" is too old to carry commits", fmt.Sprintf("install git 2.%d or later", oldest))
	default:
		s.add("git", OK, version, "")
	}
}

// checkDisk reads a line of df -Pk, in which the free kibibytes precede the percentage.
func (s *side) checkDisk(line, what string) {
	const low, exhausted = 500e6, 10e6
	fields := strings.Fields(line)
	for i := 1; i < len(fields); i++ {
		kibibytes, err := strconv.ParseUint(fields[i-1], 10, 53)
		if err != nil || !strings.HasSuffix(fields[i], "%") {
			continue
		}
		free := kibibytes << 10
		detail, fix := humanize.Bytes(free)+" free for "+what, "free some space; `sow gc` trims sow's own on this machine"
		switch {
		case free < exhausted:
			s.add("disk", Failed, detail, fix)
		case free < low:
			s.add("disk", Warning, detail, fix)
		default:
			s.add("disk", OK, detail, "")
		}
		return
	}
	s.add("disk", Warning, "cannot tell how much space is free for "+what, "check that df runs, and that the directory can be entered")
}

func (s *side) checkWatches(text string) {
	limit, err := strconv.Atoi(text)
	if err != nil {
		s.add("watch_limit", OK, "no inotify limit applies", "")
		return
	}
	detail := fmt.Sprintf("inotify allows %d watches", limit)
	if s.directories > 0 {
		detail += fmt.Sprintf(", and `sow watch` needs %d", s.directories)
	}
	// Editors and other tools draw on the same limit.
	if needed := 2 * s.directories; needed > limit {
		s.add("watch_limit", Warning, detail, fmt.Sprintf("run `sudo sysctl fs.inotify.max_user_watches=%d`, or leave directories out with --exclude", max(needed, 1<<19)))
		return
	}
	s.add("watch_limit", OK, detail, "")
}
