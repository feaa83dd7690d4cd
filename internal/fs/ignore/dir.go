package ignore

import (
	"cmp"
	"path/filepath"

	"github.com/sow/sow/internal/git/gitcmd"
)

// Files is what the scanner found in a directory, without following links.
type Files struct {
	GitIgnore, SowIgnore []byte
	// HasGit reports whether the directory holds an entry named .git.
	HasGit bool
}

// Dir decides on the entries of one directory. It is immutable.
type Dir struct {
	rules *Rules
	// path leads from the root to here, with a final slash unless it is empty.
	path                      string
	git                       gitView
	sowIgnore                 stack
	exclude, include, secrets layer

	// These are the rules that matched this directory or one above it.
	excluded, included, sowIgnored, secret *rule
	reserved                               bool
}

// Enter returns the subdirectory name, whatever Decide said of it. A nested
// repository follows its own ignore files and index, unless the outer one
// ignores it and does not have it as a submodule.
func (d *Dir) Enter(name string, f Files) *Dir {
	e := newEntry(name, true)
	sub := &Dir{
		rules:    d.rules,
		path:     d.path + name + "/",
		exclude:  d.exclude.enter(name),
		excluded: d.excludes(e),
		reserved: d.reserved || IsReserved(name),
	}
	if d.rules.options.All {
		return sub
	}
	lowered := lower(name)
	gitName := d.git.spelling(name, lowered)
	sub.secret, sub.secrets = d.withholds(e.spelled(lowered)), d.secrets.enter(lowered)
	sub.sowIgnored, sub.sowIgnore = d.sowIgnores(e), d.sowIgnore.enter(name)
	sub.git = d.git.enter(gitName)
	if f.HasGit && (sub.git.ignored == nil || d.git.repo.tracks(d.git.prefix+gitName)) {
		if at, ok := gitcmd.At(filepath.Join(d.rules.root, sub.path)); ok {
			sub.git = d.rules.openRepository(at, d.rules.index(at)).top()
		}
	}
	sub.included = d.includes(e)
	if sub.included == nil && sub.leftOut() {
		sub.include = d.includesBelow(name)
	} else {
		sub.include = d.include.enter(name)
	}
	sub.load(f)
	return sub
}

func (d *Dir) load(f Files) {
	if len(f.GitIgnore) > 0 && d.git.ignored == nil {
		d.git.rules = d.git.rules.push(d.rules.parseLayer(d.path+".gitignore", f.GitIgnore, d.git.repo.fold))
	}
	if len(f.SowIgnore) > 0 {
		d.sowIgnore = d.sowIgnore.push(d.rules.parseLayer(d.path+".sowignore", f.SowIgnore, false))
	}
}

// Decide gives the verdict on an entry. A symlink is not a directory.
func (d *Dir) Decide(name string, isDir bool) Verdict {
	verdict, _ := d.decide(name, isDir)
	return verdict
}

// Why is Decide with the deciding rule.
func (d *Dir) Why(name string, isDir bool) Reason {
	verdict, r := d.decide(name, isDir)
	if r == nil {
		return Reason{Verdict: verdict}
	}
	reason := Reason{Verdict: verdict, Source: r.source, Pattern: r.text}
	switch r.source {
	case excludeSource, includeSource, inheritedSource, secretSource:
	default:
		reason.Line = r.line
	}
	return reason
}

func (d *Dir) decide(name string, isDir bool) (Verdict, *rule) {
	if d.reserved || IsReserved(name) {
		return Reserved, nil
	}
	if d.rules.failure.Load() != nil {
		return Ignored, nil
	}
	e := newEntry(name, isDir)
	excluded := d.excludes(e)
	if d.rules.options.All {
		if excluded != nil {
			return Excluded, excluded
		}
		return Selected, nil
	}
	lowered := name
	if hasUpper(name) {
		var buffer [64]byte
		lowered = string(appendLower(buffer[:0], name))
	}
	gitName := d.git.spelling(name, lowered)
	secret := d.withholds(e.spelled(lowered))
	if secret != nil && !d.git.keeps(gitName, isDir) {
		return Secret, secret
	}
	if excluded != nil {
		return Excluded, excluded
	}
	if r := d.includes(e); r != nil {
		return Selected, r
	}
	verdict, r := Excluded, d.sowIgnores(e)
	if r == nil {
		verdict, r = Ignored, d.git.match(e.spelled(gitName))
		switch {
		case secret == nil && r.positive() == nil:
			return Selected, r
		case !d.git.keeps(gitName, isDir):
		case isDir:
			return Partial, trackedByGit
		default:
			return Selected, trackedByGit
		}
	}
	if isDir && len(d.include.cursors) > 0 {
		below := d.includesBelow(name)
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

// withholds takes an entry in lower case.
func (d *Dir) withholds(e entry) *rule {
	if d.secret != nil {
		return d.secret
	}
	if r := d.secrets.match(e).positive(); r != nil && r.dirOnly == e.isDir {
		return r
	}
	return nil
}
