package gitsync

import (
	"maps"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/codec"
)

const (
	headsPrefix = "refs/heads/"
	// incomingRef names, on the remote, the tree of the host's index as last sent.
	incomingRef = "refs/sow/incoming"
	// backupPrefix holds the tips that a move took off their branch.
	backupPrefix = "refs/sow/backup/"

	maxRefName = 1024
	maxPath    = 4096
)

func validID(id string) bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == "" && strings.Trim(id, "0") != ""
}

// validName applies the rules of git check-ref-format, and refuses what git
// would read as an option or as HEAD.
func validName(name string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	if len(name) > maxRefName || name == "@" || name == "HEAD" || strings.HasPrefix(name, "-") || strings.HasSuffix(name, ".") ||
		strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.ContainsFunc(name, forbidden) {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}

func validPath(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return false
		}
	}
	return len(path) <= maxPath && !strings.ContainsRune(path, 0)
}

// Whatever is decoded goes through the functions below, so nothing unchecked
// reaches a command line or a path.

func required(c *codec.Codec, valid func(string) bool) func(*string) {
	return func(s *string) {
		c.String(s)
		c.Require(!c.Decoding() || valid(*s))
	}
}

func codeOptional(c *codec.Codec, s *string, valid func(string) bool) {
	required(c, func(s string) bool { return s == "" || valid(s) })(s)
}

func codeIDs(c *codec.Codec, ids *[]string)     { codec.Slice(c, ids, required(c, validID)) }
func codePaths(c *codec.Codec, paths *[]string) { codec.Slice(c, paths, required(c, validPath)) }

// ref is a name and the object that it points to.
type ref struct{ name, id string }

func (r *ref) Code(c *codec.Codec) {
	required(c, validName)(&r.name)
	required(c, validID)(&r.id)
}

func lookup(refs []ref, name string) string {
	if i := slices.IndexFunc(refs, func(r ref) bool { return r.name == name }); i >= 0 {
		return refs[i].id
	}
	return ""
}

func targets(refs []ref) []string { return transform(refs, func(r ref) string { return r.id }) }

type set map[string]bool

func setOf(items []string) set {
	s := make(set, len(items))
	for _, item := range items {
		s[item] = true
	}
	return s
}

func (s set) has(item string) bool { return s[item] }

func (s set) sorted() []string { return slices.Sorted(maps.Keys(s)) }

// distinct returns the items that are not empty, once each, in their order.
func distinct(items ...string) []string {
	seen := set{"": true}
	return filter(items, func(item string) bool {
		first := !seen[item]
		seen[item] = true
		return first
	})
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// under joins a repository's place in the workspace and a path in that repository.
func under(dir, path string) string {
	if dir == "" {
		return path
	}
	return dir + "/" + path
}

func transform[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// cutPrefixes returns the rest of each line that starts with prefix.
func cutPrefixes(lines []string, prefix string) []string {
	var rests []string
	for _, line := range lines {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			rests = append(rests, rest)
		}
	}
	return rests
}

// without returns the items that are not among dropped.
func without(items, dropped []string) []string {
	drop := setOf(dropped)
	return filter(items, func(item string) bool { return !drop[item] })
}
