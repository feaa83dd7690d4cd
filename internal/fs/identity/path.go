package identity

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// RealPath returns the one name of an existing path: absolute, with no
// symlink, and on a disk that folds case or accents, spelled as it is listed.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", err
	}
	spelled := "/"
	for name := range strings.SplitSeq(path, "/") {
		spelled = filepath.Join(spelled, listedAs(spelled, name))
	}
	return spelled, nil
}

// listedAs returns how dir lists the entry that answers to name. It reads only a directory that may fold names.
func listedAs(dir, name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		other := strings.ToUpper(name)
		if other == name {
			other = strings.ToLower(name)
		}
		if _, err := os.Lstat(filepath.Join(dir, other)); other == name || err != nil {
			return name
		}
	}
	entries, _ := os.ReadDir(dir)
	info, _ := os.Lstat(filepath.Join(dir, name))
	for _, answers := range []func(os.DirEntry) bool{
		func(e os.DirEntry) bool { return e.Name() == name },
		func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) },
		func(e os.DirEntry) bool {
			listed, _ := e.Info()
			return os.SameFile(listed, info)
		},
	} {
		if i := slices.IndexFunc(entries, answers); i >= 0 {
			return entries[i].Name()
		}
	}
	return name
}
