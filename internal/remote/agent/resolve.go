package agent

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

// lastLink says what becomes of a symlink at the end of a path. Those before it are always followed.
type lastLink bool

const (
	followLast lastLink = true
	keepLast   lastLink = false
)

// resolve returns a caller's path relative to the root, with no symlink on the way. "" is the root itself.
// The path may be absolute, and need not exist. It must not lead out of the workspace.
func (s *server) resolve(name string, last lastLink) (string, error) {
	const maxLinks = 40
	if _, err := s.locate(""); err != nil {
		return "", err
	}
	const next = "name a path inside it; for others, there is `sow exec`"
	rest, inside := s.fromRoot(name)
	if !inside {
		return "", fault.New(fault.Usage, "bad_path", quote.Name(name)+" is not inside the workspace", next)
	}
	cursor := s.workspace.Root.Cursor()
	defer cursor.Close()
	resolved := ""
	for links := 0; inside && rest != ""; {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		if element == ".." {
			inside = resolved != ""
			resolved, _ = manifest.Split(resolved)
			continue
		}
		if element == "" || element == "." {
			continue
		}
		target, isLink := readLink(cursor, manifest.Join(resolved, element))
		if !isLink || rest == "" && last == keepLast {
			resolved = manifest.Join(resolved, element)
			continue
		}
		if links++; links > maxLinks {
			return "", fault.New(fault.Failed, "not_a_file", "the symlinks on the way to "+quote.Name(name)+" lead in circles",
				"name it by its real path")
		}
		if filepath.IsAbs(target) {
			resolved = ""
			target, inside = s.fromRoot(target)
		}
		rest = strings.TrimSuffix(target+"/"+rest, "/")
	}
	if !inside {
		return "", fault.New(fault.Failed, "not_a_file", "a symlink on the way to "+quote.Name(name)+" leads out of the workspace", next)
	}
	return resolved, nil
}

// fromRoot takes the root off an absolute path, and reports whether that started there.
func (s *server) fromRoot(name string) (string, bool) {
	if !filepath.IsAbs(name) {
		return name, true
	}
	for _, root := range []string{s.root, resolved(s.root)} {
		if rest, ok := strings.CutPrefix(name+"/", strings.TrimSuffix(root, "/")+"/"); ok {
			return strings.TrimSuffix(rest, "/"), true
		}
	}
	return "", false
}

func readLink(cursor *rootfs.Cursor, path string) (target string, ok bool) {
	dir, name, err := cursor.Parent(path)
	if err == nil {
		target, err = dir.Readlink(name)
	}
	return target, err == nil
}

// resolveToChange is resolve for a path that is to change, which is neither the root nor git's or sow's own.
func (s *server) resolveToChange(name string, last lastLink) (string, error) {
	if err := s.checkSeeded(); err != nil {
		return "", err
	}
	path, err := s.resolve(name, last)
	if err == nil && (!manifest.ValidPath(path) || tree.Reserved(path)) {
		err = fault.New(fault.Usage, "bad_path", quote.Name(name)+" is the workspace itself, or belongs to git or to sow",
			"name another path")
	}
	return path, err
}

// checkSeeded refuses to change a directory that stands where the link's workspace was.
func (s *server) checkSeeded() error {
	_, known, _, err := s.identify()
	if err == nil && !known && s.workspace != nil {
		return fault.New(fault.Refused, "remote_replaced", quote.Name(s.root)+" is not the workspace that was seeded; nothing was changed",
			"see what `sow status` advises")
	}
	return err
}

// locate makes absolute a path that is so already, or starts with ~/, or is relative to the root.
func (s *server) locate(path string) (string, error) {
	if anchored(path) {
		return fromHome(path)
	}
	if s.workspace == nil {
		return "", fault.New(fault.Refused, "remote_missing", "the workspace "+quote.Name(s.root)+" is missing",
			"copy it again with `sow seed . TARGET`")
	}
	return filepath.Join(s.root, path), nil
}

// anchored reports whether a path does not start at the root.
func anchored(path string) bool {
	return filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/")
}

// fromHome makes a path absolute. A relative one, with or without ~/, starts at the home directory.
func fromHome(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	home, err := os.UserHomeDir()
	if path == "~" {
		return home, err
	}
	return filepath.Join(home, strings.TrimPrefix(path, "~/")), err
}
