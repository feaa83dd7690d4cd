package hold

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
)

const reasonMercurial = "Mercurial can run it, or reads its settings from it"

// learnMercurial holds what the hooks and extensions of a Mercurial repository at dir name.
func (p *Policy) learnMercurial(dir string) {
	if kind, _ := onDisk(dir + "/.hg"); kind == Absent {
		return
	}
	home, read := os.Getenv("HOME"), map[string]bool{}
	for _, file := range []string{dir + "/.hg/hgrc", dir + "/.hg/hgrc-not-shared", home + "/.hgrc", home + "/.config/hg/hgrc"} {
		p.learnHgrc(dir, file, read)
	}
}

// learnHgrc reads one of Mercurial's settings files, and those that it includes.
func (p *Policy) learnHgrc(top, file string, read map[string]bool) {
	end := p.guard(file, reasonMercurial)
	if read[end] {
		return
	}
	read[end] = true
	section := ""
	for _, line := range ignore.Lines(readSmall(end)) {
		included, includes := strings.CutPrefix(line, "%include")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case includes:
			p.learnHgrc(top, resolve(path.Dir(file), strings.TrimSpace(included)), read)
		case line[0] == '[':
			section, _, _ = strings.Cut(line[1:], "]")
		case slices.Contains([]string{"hooks", "extensions", "encode", "decode"}, section):
			value := line
			if continued := line[0] == ' ' || line[0] == '\t'; !continued {
				_, value, _ = strings.Cut(line, "=")
			}
			p.guardCommand(top, value, reasonMercurial)
			if value = strings.TrimSpace(value); section == "extensions" && value != "" {
				p.guard(resolve(top, value), reasonMercurial) // it may be a package
			}
		}
	}
}

// resolve makes absolute a path that may start with ~/.
func resolve(dir, file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return path.Join(os.Getenv("HOME"), rest)
	}
	if path.IsAbs(file) {
		return file
	}
	return path.Join(dir, file)
}

// readSmall returns the start of a file of settings, or nothing if that cannot be read.
func readSmall(file string) []byte {
	content, _ := rootfs.ReadStart(file, 0, ignore.MaxFileSize)
	return content
}
