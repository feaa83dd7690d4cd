package hold

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
)

// maxHops is how many links Linux follows in one path.
const maxHops = 40

// LeavesRoot reports whether the link at p, by its text alone, points out of the root.
func LeavesRoot(p, target string) bool {
	return path.IsAbs(target) || strings.HasPrefix(path.Join(path.Dir(p), target)+"/", "../")
}

// onDisk is a View of absolute local paths.
func onDisk(abs string) (Kind, string) {
	info, err := os.Lstat(abs)
	switch {
	case err != nil:
		return Absent, ""
	case info.IsDir():
		return Dir, ""
	case info.Mode()&os.ModeSymlink != 0:
		target, _ := os.Readlink(abs)
		return Symlink, target
	}
	return File, ""
}

// follow resolves target from the absolute directory dir as the kernel would,
// and on past names that do not exist yet. It shows each path on the way to
// look, which can stop it. ok is false if it was stopped or went in circles.
func follow(dir, target string, look func(abs string) (kind Kind, target string, goOn bool)) (end string, ok bool) {
	var todo []string
	for hops := 0; hops <= maxHops; hops++ {
		if path.IsAbs(target) {
			dir = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
		for kind := Dir; kind != Symlink; todo = todo[1:] {
			if len(todo) == 0 {
				return dir, true
			}
			dir = path.Join(dir, todo[0])
			if kind, target, ok = look(dir); !ok {
				return dir, false
			}
		}
		dir = path.Dir(dir)
	}
	return dir, false
}

// checkTarget judges where an incoming link leads. Changes that it passes
// through may themselves be held, so it must be safe with and without them.
func (p *Policy) checkTarget(in Incoming, after View) string {
	before := func(rel string) (Kind, string) { return onDisk(p.abs(rel)) }
	for _, view := range []View{after, before} {
		if reason := p.checkRoute(in, view); reason != "" {
			return reason
		}
	}
	if climbsBack(in.Target) {
		return "the link has .. after a name, so a later change could lead it out of the workspace"
	}
	return ""
}

func (p *Policy) checkRoute(in Incoming, view View) (reason string) {
	end, ok := follow(path.Dir(p.abs(in.Path)), in.Target, func(abs string) (Kind, string, bool) {
		rel, inside := below(p.root, abs)
		switch {
		case !inside:
			reason = "the link leads out of the workspace"
			return Absent, "", false
		case rel == "":
			return Dir, "", true
		case ignore.IsReserved(path.Base(rel)):
			reason = "the link leads into " + quote.Name(rel)
			return Absent, "", false
		}
		p.survey(path.Dir(abs))
		kind, target := view(rel)
		if kind == Symlink && p.judge(abs).matters() {
			reason = "the link leads through the held path " + quote.Name(rel)
		}
		return kind, target, reason == ""
	})
	switch rel, _ := below(p.root, end); {
	case reason != "":
		return reason
	case !ok:
		return "the link leads in circles"
	case p.judge(end).reason != "":
		return "the link leads to the held path " + quote.Name(rel)
	case rel == "" || p.judge(end).above || holdsHeldPath(rel, view):
		return "the link leads to a directory with held paths in it"
	}
	return ""
}

func holdsHeldPath(dir string, view View) bool {
	if kind, _ := view(dir); kind != Dir {
		return false
	}
	exists := func(name string) bool {
		kind, _ := view(dir + "/" + name)
		return kind != Absent
	}
	return exists(".git") || slices.ContainsFunc(patterns().literal, exists)
}

// climbsBack reports whether target has ".." after a name. Where that goes
// depends on whether the name is a link, which a later pull can change.
func climbsBack(target string) bool {
	named := false
	for part := range strings.SplitSeq(target, "/") {
		if part == ".." && named {
			return true
		}
		named = named || part != ".." && part != "." && part != ""
	}
	return false
}

// below returns p relative to dir, which is empty for dir itself.
func below(dir, p string) (rel string, ok bool) {
	rest, ok := strings.CutPrefix(p, strings.TrimSuffix(dir, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	return strings.TrimPrefix(rest, "/"), true
}
