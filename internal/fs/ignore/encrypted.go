package ignore

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sow/sow/internal/git/gitcmd"
)

// harmlessFilters are common, and known not to encrypt. Naming them spares each command a look at their files.
var harmlessFilters = []string{"lfs", "annex", "media", "hawser", "nbstripout"}

// EncryptingFilters returns the filters in git's settings that encrypt, by their names and commands, or else by their effect.
func EncryptingFilters(ctx context.Context, repo gitcmd.Repo, config gitcmd.Config) ([]string, error) {
	var names, unknown []string
	for _, variable := range []string{"clean", "smudge", "process"} {
		for name, command := range config.Named("filter", variable) {
			// The directories that a program lies in say nothing about it.
			speaks := slices.ContainsFunc(strings.Fields(command), func(word string) bool { return speaksOfEncryption(path.Base(word)) })
			if speaks || speaksOfEncryption(name) {
				names = append(names, name)
			} else if !slices.Contains(harmlessFilters, name) && !slices.Contains(unknown, name) {
				unknown = append(unknown, name)
			}
		}
	}
	unknown = slices.DeleteFunc(unknown, func(name string) bool { return slices.Contains(names, name) })
	if len(unknown) == 0 || repo.GitDir == "" {
		return names, nil
	}
	scrambling, err := repo.Scrambling(ctx, unknown)
	return append(names, scrambling...), err
}

// speaksOfEncryption judges the name of a filter or a program, such as git-crypt, transcrypt, sops or strongbox.
func speaksOfEncryption(name string) bool {
	for word := range strings.FieldsFuncSeq(lower(name), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains([]string{"age", "rage", "enc", "kms", "seal", "sealed"}, word) {
			return true
		}
		for _, part := range []string{"crypt", "cipher", "sops", "gpg", "pgp", "openssl", "secret", "vault", "strongbox", "redact"} {
			if strings.Contains(word, part) {
				return true
			}
		}
	}
	return false
}

// macros holds, for each attribute macro that bears on the filter, whether it sets one that encrypts.
type macros map[string]bool

const macroPrefix = "[attr]"

// defineMacros learns the macros of an attributes file.
func (repo *repository) defineMacros(content []byte) {
	for _, line := range Lines(content) {
		pattern, attributes := cutPattern(line)
		macro, isMacro := strings.CutPrefix(pattern, macroPrefix)
		if encrypts, decided := repo.filterOf(attributes); isMacro && decided {
			repo.macros[macro] = encrypts
		}
	}
}

// parseFilters reads an attributes file, by gitattributes(5), as a list of rules.
// One matches if it sets an encrypting filter, and is negated if it sets another or none.
func (repo *repository) parseFilters(source string, content []byte) layer {
	var rules []*rule
	for i, line := range Lines(content) {
		pattern, attributes := cutPattern(line)
		encrypts, decided := repo.filterOf(attributes)
		if !decided || !isRule(pattern) || pattern[0] == '!' || strings.HasPrefix(pattern, macroPrefix) {
			continue
		}
		if r := parseRule(pattern, repo.fold); r != nil {
			r.source, r.line, r.text, r.negated = source, i+1, line, !encrypts
			rules = append(rules, r)
		}
	}
	return layerOf(rules)
}

// EncryptsByName reports whether an attributes file names a filter that is known to encrypt.
func EncryptsByName(content []byte) bool {
	return slices.ContainsFunc(Lines(content), func(line string) bool {
		_, attributes := cutPattern(line)
		encrypts, _ := new(repository).filterOf(attributes)
		return encrypts
	})
}

// cutPattern splits a line into its pattern, which may be quoted as in C, and its attributes.
func cutPattern(line string) (pattern string, attributes []string) {
	line = strings.TrimSpace(line)
	if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
		pattern, _ = strconv.Unquote(quoted)
		return pattern, strings.Fields(line[len(quoted):])
	}
	fields := strings.Fields(line)
	if len(fields) == 0 {
		return "", nil
	}
	return fields[0], fields[1:]
}

// filterOf reports whether attributes decide a path's filter, and if so, whether that encrypts.
func (repo *repository) filterOf(attributes []string) (encrypts, decided bool) {
	for _, attribute := range slices.Backward(attributes) {
		if name, ok := strings.CutPrefix(attribute, "filter="); ok {
			return speaksOfEncryption(name) || slices.Contains(repo.encrypting, name), true
		}
		if strings.TrimLeft(attribute, "-!") == "filter" {
			return false, true
		}
		if encrypts, ok := repo.macros[attribute]; ok {
			return encrypts, true
		}
	}
	return false, false
}

// encrypts returns the line that puts a file under an encrypting filter, or nil.
func (v *gitView) encrypts(e entry) *rule {
	if e.isDir {
		return nil
	}
	if r := v.ownFilters.match(e); r != nil {
		return r.positive()
	}
	return v.filters.match(e).positive()
}

// stagedCiphertext stands as the deciding rule for a file that is encrypted in the index, whatever its attributes.
var stagedCiphertext = &rule{source: "git index", text: "a file that git's index has encrypted"}

// Encrypts reports whether git has an encrypting filter here, so that [Dir.Why] may know more than [Dir.Decide]. It is false for a nil Dir.
func (d *Dir) Encrypts() bool { return d != nil && d.git.repo.decrypted != nil }

// isDecrypted reports a plain file for which the index holds ciphertext, as after a `git mv` to a path without the filter. It asks git.
func (d *Dir) isDecrypted(name string) bool { return d.decryptedIn(d.origin(), name) != nil }

// copiesDecrypted reports a copy of such a file.
func (d *Dir) copiesDecrypted(name string) bool {
	return d.Encrypts() && d.findOriginal(name, d.decryptedIn) != nil
}

// decryptedIn returns [stagedCiphertext] for such a file in o, or nil.
func (d *Dir) decryptedIn(o origin, name string) *rule {
	repo := o.git.repo
	if repo.decrypted == nil || !o.git.keeps(o.git.spelling(name, lower(name)), false) {
		return nil
	}
	path := o.git.prefix + repo.composed(name)
	decrypted, err := repo.decrypted.Has(cmp.Or(repo.indexCase(path), path))
	d.rules.failGit(repo.Repo, err)
	if decrypted || err != nil {
		return stagedCiphertext
	}
	return nil
}
