package ignore

import "strings"

// IsSecretName reports whether a relative path, which ends in a slash if it is a
// directory, has a secret's name or lies in a directory that has one. It looks at no disk.
func IsSecretName(path string) bool {
	l := secretRules()
	for rest := lower(path); rest != ""; {
		name, below, isDir := strings.Cut(rest, "/")
		if l.secretOrCopy(newEntry(name, isDir)) != nil {
			return true
		}
		l, rest = l.enter(name), below
	}
	return false
}
