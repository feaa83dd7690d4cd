package hold

import (
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sow/sow/internal/fs/ignore"
)

// AddPatterns holds the paths that match lines in gitignore syntax, in any letter case.
// It must come before the policy's other methods. A "!" line releases no path that is held without it.
func (p *Policy) AddPatterns(lines []string) (err error) {
	if len(lines) == 0 {
		return nil
	}
	folded := make([]string, len(lines))
	for i, line := range lines {
		folded[i] = norm.NFD.String(strings.ToLower(line))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.patterns, err = ignore.Compile(folded)
	return err
}

// byPatterns judges a folded absolute path by the caller's patterns. A link may stand in for a directory, so each path counts as one.
func (p *Policy) byPatterns(folded string) standing {
	if p.patterns == nil {
		return standing{}
	}
	rel, inside := below(Fold(p.root), folded)
	switch {
	case !inside || rel == "":
		return standing{}
	case p.patterns.Covers(rel, true):
		return standing{reason: "it matches one of the link's --hold patterns"}
	}
	return standing{above: p.patterns.LeadThrough(rel)}
}

// steersEncryption reports whether abs is a .gitattributes that could take files from under an encrypting filter.
func (p *Policy) steersEncryption(abs string) bool {
	if Fold(path.Base(abs)) != ".gitattributes" {
		return false
	}
	for dir := path.Dir(abs); dir != "/"; dir = path.Dir(dir) {
		if p.encrypting[dir] || ignore.EncryptsByName(readSmall(dir+"/.gitattributes")) {
			return true
		}
	}
	return false
}
