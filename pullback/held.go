package pullback

import (
	"slices"

	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

// held returns why each of the changes that must wait for the user's word does. They must have been surveyed, and their content previewed.
func (p *puller) held(changes []manifest.Change) map[string]string {
	reasons := map[string]string{}
	before := remembered(p.onDisk)
	after := changedBy(changes, before)
	for i, c := range changes {
		in := hold.Incoming{Path: c.Path, Kind: holdKinds[c.New.Kind], Target: c.New.Target}
		reason, held := p.policy.Check(in, after)
		if !held && c.New.Kind == manifest.Symlink {
			// The changes that it leads through may yet be left out.
			reason, held = p.policy.Check(in, changedBy(changes[i:i+1], before))
		}
		if !held && hold.IsGitIgnore(c.Path) && p.widens(c) {
			reason, held = "it could make sow send files that are ignored now", true
		}
		if held {
			reasons[c.Path] = reason
		}
	}
	return reasons
}

// widens reports whether a change to a .gitignore does more than add lines. What cannot be read does.
func (p *puller) widens(c manifest.Change) bool {
	if slices.ContainsFunc([]manifest.Entry{c.Old, c.New}, func(e manifest.Entry) bool { return e.Kind == manifest.Symlink || e.Size > ignore.MaxFileSize }) {
		return true
	}
	var before, after []byte
	ok := true
	if c.Old.Kind == manifest.File {
		before, ok = p.baseContent(c.Path, c.Old)
	}
	if ok && c.New.Kind == manifest.File {
		after, ok = p.previews.content(c.New)
	}
	return !ok || hold.GitIgnoreWidens(before, after)
}

// baseContent returns the baseline's version of a small file: from the workspace if it is still there, or else from the store.
func (p *puller) baseContent(path string, version manifest.Entry) ([]byte, bool) {
	if content, ok := p.Host.Tree.Content(path, version); ok {
		return content, true
	}
	return p.storedBase(version)
}
