package ignore

import (
	"cmp"
	"path/filepath"

	"github.com/sow/sow/internal/git/gitcmd"
)

// Files is what the scanner found in a directory.
type Files struct {
	GitIgnore, SowIgnore, Attributes []byte
	// Lost has patterns that still apply, by the file that no longer has them.
	Lost map[string][]string
	// HasGit reports whether the directory holds an entry named .git.
	HasGit bool
	// Marker is one of [Markers] that the directory holds, or "".
	Marker string
}

// Dir decides on the entries of one directory. It is immutable.
type Dir struct {
	rules *Rules
	// path leads from the root to here, with a final slash unless it is empty.
	path                      string
	git                       gitView
	sowIgnore, lost           stack
	exclude, include, secrets layer
	// named has the link's own secrets, and origins the directories that this one may be a copy of.
	named   layer
	origins []origin

	// These are the rules that matched this directory or one above it.
	excluded, included, sowIgnored, hidden, secret, foreign *rule
	reserved                                                bool
	// revised is nil unless what the directory holds bears on its own verdict.
	revised *Reason
}

// Enter returns the subdirectory name, whatever Decide said of it. A nested
// repository follows its own ignore files and index, unless the outer one
// ignores it and does not have it as a submodule.
func (d *Dir) Enter(name string, f Files) *Dir {
	e, lowered := newEntry(Composed(name), true), lower(name)
	gitName := d.git.spelling(name, lowered)
	sub := &Dir{
		rules:      d.rules,
		path:       d.path + name + "/",
		git:        d.git.enter(gitName),
		sowIgnore:  d.sowIgnore.enter(e.name),
		lost:       d.lost.enter(e.name),
		exclude:    d.exclude.enter(e.name),
		secrets:    d.secretsBelow(lowered),
		named:      d.named.enter(e.name),
		origins:    d.originsBelow(name),
		excluded:   d.excludes(e),
		included:   d.includes(e),
		sowIgnored: d.sowIgnores(e),
		hidden:     d.hides(e),
		secret:     d.withholds(e.spelled(lowered)),
		foreign:    cmp.Or(d.foreign, foreignByName(e, lowered)),
		reserved:   d.reserved || IsReserved(name),
	}
	var nested gitcmd.Repo
	if f.HasGit {
		nested, _ = gitcmd.At(filepath.Join(d.rules.root, sub.path))
	}
	switch built := builtMarkers[f.Marker]; {
	case sub.foreign != nil:
	case d.git.repo.sharesObjectsWith(nested):
		sub.foreign = otherWorktree
		sub.revised = new(reasonOf(Foreign, otherWorktree))
	case nested.GitDir != "" && (sub.git.ignored == nil || d.git.repo.tracks(d.git.prefix+gitName)):
		sub.git = d.rules.openRepository(nested, d.rules.index(nested)).top()
	case built != nil && sub.git.ignored == nil:
		sub.git.ignored = built
		sub.revised = new(reasonOf(d.decide(name, true, built)))
	}
	if sub.included == nil && sub.leftOut() {
		sub.include = d.includesBelow(e.name)
	} else {
		sub.include = d.include.enter(e.name)
	}
	sub.load(f)
	return sub
}

func (d *Dir) load(f Files) {
	if d.rules.options.All {
		return
	}
	if len(f.GitIgnore) > 0 && d.git.ignored == nil {
		d.git.rules = d.git.rules.push(d.rules.parseLayer(d.path+".gitignore", f.GitIgnore, d.git.repo.fold))
	}
	if len(f.SowIgnore) > 0 {
		d.sowIgnore = d.sowIgnore.push(d.rules.parseSowIgnore(d.path+".sowignore", f.SowIgnore))
	}
	for file, patterns := range f.Lost {
		d.lost = d.lost.push(lostLayer(file, patterns))
	}
	d.rules.loadFilters(&d.git, d.path+".gitattributes", f.Attributes)
}

// Revised returns the verdict on the directory itself, if what it holds decides that, as in a
// virtual environment or another worktree. It takes the place of what its parent's Decide said.
func (d *Dir) Revised() (Reason, bool) {
	if d.revised == nil {
		return Reason{}, false
	}
	return *d.revised, true
}

// Decide gives the verdict on an entry. A symlink is not a directory.
func (d *Dir) Decide(name string, isDir bool) Verdict {
	verdict, _ := d.decide(name, isDir, nil)
	return verdict
}

// Why is Decide with the deciding rule. Where git [Dir.Encrypts], it also looks at what the index holds, which is slow.
func (d *Dir) Why(name string, isDir bool) Reason {
	verdict, r := d.decide(name, isDir, nil)
	switch {
	case isDir || verdict != Selected && verdict != Tracked:
	case d.isDecrypted(name):
		verdict, r = Encrypted, stagedCiphertext
	case !d.copiesDecrypted(name):
	case d.git.keeps(d.git.spelling(name, lower(name)), false):
		verdict, r = Tracked, stagedCiphertext
	default:
		verdict, r = Secret, stagedCiphertext
	}
	return reasonOf(verdict, r)
}

func reasonOf(verdict Verdict, r *rule) Reason {
	if r == nil {
		return Reason{Verdict: verdict}
	}
	reason := Reason{Verdict: verdict, Source: r.source, Pattern: r.text, Lost: r.lost}
	switch r.source {
	case excludeSource, includeSource, inheritedSource, secretSource:
	default:
		reason.Line = r.line
	}
	return reason
}

// IsSecret reports whether a file is a secret, by its name, by its filter or as a copy, whatever else applies to it.
func (d *Dir) IsSecret(name string) bool {
	isCopy := d.copiesSecret(name) != nil || d.copiesDecrypted(name)
	return isCopy || d.withholds(newEntry(lower(name), false)) != nil || d.IsEncrypted(name)
}

// IsIgnored reports whether ignore files leave a file out, be it a secret or not.
func (d *Dir) IsIgnored(name string) bool {
	e := newEntry(Composed(name), false)
	verdict, _ := d.byPatterns(e, e.spelled(d.git.spelling(name, lower(name))), nil)
	return verdict != Selected
}

// IsEncrypted reports whether a file is under an encrypting filter, or encrypted in the index, whatever else applies to it.
func (d *Dir) IsEncrypted(name string) bool {
	return d.git.encrypts(newEntry(d.git.spelling(name, lower(name)), false)) != nil || d.isDecrypted(name)
}

// Location is where git keeps a file.
type Location struct {
	Objects *gitcmd.Objects
	// Top is absolute, and Path leads from there to the file.
	Top, Path string
}

// InRepository returns where git keeps an entry. ok is false outside a repository, and where git is not asked.
func (d *Dir) InRepository(name string) (at Location, ok bool) {
	repo := d.git.repo
	path, err := filepath.Rel(repo.Top, filepath.Join(d.rules.root, d.path, name))
	if err != nil || repo.objects == nil {
		return at, false
	}
	return Location{Objects: repo.objects, Top: repo.Top, Path: cmp.Or(repo.indexCase(path), repo.composed(path))}, true
}

// decide takes the rule for the marker that a directory holds, if that is known.
func (d *Dir) decide(name string, isDir bool, built *rule) (Verdict, *rule) {
	verdict, r := d.byPresentRules(name, isDir, built)
	if verdict.Carried() && (d.hidden != nil || len(d.lost) > 0) {
		if lost := d.hides(newEntry(Composed(name), isDir)); lost != nil {
			return Excluded, lost
		}
	}
	return verdict, r
}

// hides returns the lost pattern that matches an entry, or a directory above it.
func (d *Dir) hides(e entry) *rule {
	for i := 0; i < len(d.lost) && d.hidden == nil; i++ {
		if r := d.lost[i].match(e).positive(); r != nil {
			return r
		}
	}
	return d.hidden
}

// byPresentRules is decide without the lost patterns.
func (d *Dir) byPresentRules(name string, isDir bool, built *rule) (Verdict, *rule) {
	if d.reserved || IsReserved(name) {
		return Reserved, nil
	}
	if d.rules.failure.Load() != nil {
		return Ignored, nil
	}
	e, lowered := newEntry(Composed(name), isDir), name
	if hasUpper(name) {
		var buffer [64]byte
		lowered = string(appendLower(buffer[:0], name))
	}
	inGit := e.spelled(d.git.spelling(name, lowered))
	if foreign := cmp.Or(d.foreign, foreignByName(e, lowered)); foreign != nil && !d.git.keeps(inGit.name, isDir) {
		return Foreign, foreign
	}
	var secret *rule
	if !d.rules.options.Remote {
		secret = d.withholds(e.spelled(lowered))
	}
	if secret != nil && !d.git.keeps(inGit.name, isDir) {
		return Secret, secret
	}
	if excluded := d.excludes(e); excluded != nil {
		return Excluded, excluded
	}
	if d.rules.options.All {
		return Selected, nil
	}
	verdict, r := d.byPatterns(e, inGit, built)
	if verdict == Ignored && d.rules.options.Remote && !isDir && !d.leftOut() && d.withholds(e.spelled(lowered)) != nil {
		return Selected, nil // for the host to name
	}
	if verdict != Selected {
		return verdict, r
	}
	if filter := d.git.encrypts(inGit); filter != nil {
		return Encrypted, filter
	}
	if secret == nil && !isDir {
		secret = d.copiesSecret(name)
	}
	switch {
	case secret == nil:
		return Selected, r
	case isDir:
		return Partial, trackedByGit
	case !d.git.keeps(inGit.name, false):
		return Secret, secret
	}
	return Tracked, secret
}

// byPatterns applies the includes, the ignore files and git's index. inGit is e as git spells it.
func (d *Dir) byPatterns(e, inGit entry, built *rule) (Verdict, *rule) {
	if r := d.includes(e); r != nil {
		return Selected, r
	}
	verdict, r := Excluded, d.sowIgnores(e)
	if r == nil {
		verdict, r = Ignored, cmp.Or(built, d.git.match(inGit))
		switch {
		case r.positive() == nil:
			return Selected, r
		case !d.git.keeps(inGit.name, e.isDir):
		case e.isDir:
			return Partial, trackedByGit
		default:
			return Selected, trackedByGit
		}
	}
	if e.isDir && len(d.include.cursors) > 0 {
		below := d.includesBelow(e.name)
		if include := below.pending(); include != nil {
			return Partial, include
		}
	}
	return verdict, r
}

func hasUpper(name string) bool {
	for i := range len(name) {
		if name[i]-'A' <= 'Z'-'A' {
			return true
		}
	}
	return false
}

func (d *Dir) leftOut() bool { return d.git.ignored != nil || d.sowIgnored != nil }

func (d *Dir) excludes(e entry) *rule {
	if d.excluded != nil || d.exclude.empty() {
		return d.excluded
	}
	return d.exclude.match(e).positive()
}

func (d *Dir) sowIgnores(e entry) *rule {
	if d.sowIgnored != nil {
		return d.sowIgnored
	}
	return d.sowIgnore.match(e).positive()
}

func (d *Dir) includes(e entry) *rule {
	if d.include.empty() {
		return d.included
	}
	return cmp.Or(d.include.match(e), d.included).positive()
}

// includesBelow returns the includes that reach into a subdirectory that is
// left out: those that name it, or named the left-out directory above it.
func (d *Dir) includesBelow(name string) layer {
	if d.leftOut() && d.included == nil {
		return d.include.enter(name)
	}
	return d.include.enterByName(name)
}
