package pullback

import (
	"bytes"
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/manifest"
)

// maxJudged bounds the committed content that is read to be judged. A larger file of a held kind stays held.
const maxJudged = 16 << 20

// committedContent returns the content that came in the remote's commits, or nil.
func (p *puller) committedContent() *gitsync.Blobs {
	switch {
	case p.join != nil:
		return p.join.Blobs()
	case p.git != nil:
		return p.git.Blobs()
	}
	return nil
}

type heldPath struct {
	path, reason string
	// accepted means that the version is the baseline's.
	accepted bool
}

// heldCommitted returns those of [puller.heldInCommits] that the user has not accepted, one for each path.
func (p *puller) heldCommitted(committed []gitsync.Committed) []heldPath {
	held := slices.DeleteFunc(p.heldInCommits(committed), func(h heldPath) bool { return h.accepted })
	return slices.CompactFunc(held, func(a, b heldPath) bool { return a.path == b.path })
}

// heldInCommits returns the changes in git that would be held if they came as files.
// Git writes them at the next checkout, so what the remote's working tree holds does not count.
func (p *puller) heldInCommits(committed []gitsync.Committed) []heldPath {
	if len(committed) == 0 {
		return nil
	}
	committed = slices.Clone(committed)
	slices.SortStableFunc(committed, func(a, b gitsync.Committed) int { return manifest.ComparePaths(a.Path, b.Path) })
	changes := make([]manifest.Change, len(committed))
	for i, c := range committed {
		changes[i].Path = c.Path
		switch {
		case c.After.Symlink():
			target, err := c.After.Content(maxJudged)
			if err != nil {
				target = []byte("/")
			}
			changes[i].New = manifest.Entry{Kind: manifest.Symlink, Target: string(target)}
		case !c.After.Absent():
			changes[i].New.Kind = manifest.File
		}
		if hold.IsGitIgnore(c.Path) && !c.Before.Symlink() && !c.After.Symlink() {
			changes[i].Old, changes[i].New = rulesEntry(c.Before), rulesEntry(c.After)
		}
	}
	for path := range p.Baseline.Tree.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Symlink }) {
		p.policy.AddLinks(path)
	}
	var held []heldPath
	after, moved := changedBy(changes, remembered(p.onDisk)), p.movedGitIgnores(changes)
	for i, c := range committed {
		version := changes[i].New
		reason, isHeld := p.policy.Check(hold.Incoming{Path: c.Path, Kind: holdKinds[version.Kind], Target: version.Target}, after)
		if !isHeld && hold.IsGitIgnore(c.Path) && !moved[c.Path] && committedWidens(c) {
			reason, isHeld = "it could make sow send files that are ignored now", true
		}
		if isHeld {
			held = append(held, heldPath{c.Path, reason, p.accepted(c, version)})
		}
	}
	return held
}

// rulesEntry describes a committed .gitignore. One that cannot be read has no size, so it is taken for no other.
func rulesEntry(version gitsync.Version) manifest.Entry {
	if version.Absent() {
		return manifest.Entry{}
	}
	content, err := version.Content(ignore.MaxFileSize)
	if err != nil {
		return manifest.Entry{Kind: manifest.File}
	}
	return manifest.Entry{Kind: manifest.File, Hash: manifest.Sum(content), Size: int64(len(content))}
}

func committedWidens(c gitsync.Committed) bool {
	before, beforeErr := c.Before.Content(ignore.MaxFileSize)
	after, afterErr := c.After.Content(ignore.MaxFileSize)
	return beforeErr != nil || afterErr != nil || c.Before.Symlink() || c.After.Symlink() || hold.GitIgnoreWidens(before, after)
}

// accepted reports that the committed version is the baseline's, which the user either wrote or settled.
func (p *puller) accepted(c gitsync.Committed, version manifest.Entry) bool {
	base := p.Baseline.Tree.At(c.Path)
	if version.Kind != manifest.File {
		return base.Same(version) || version.Kind == manifest.Absent && base.Kind == manifest.Dir
	}
	content, err := c.After.Content(maxJudged)
	if err != nil || base.Kind != manifest.File {
		return false
	}
	// A checkout may end its lines with CRLF.
	return manifest.Sum(content) == base.Hash || manifest.Sum(bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))) == base.Hash
}

// warnOfHeld names the held paths that git is about to be able to write: in a merge by the user, or after a switch.
func (p *puller) warnOfHeld(held []heldPath) {
	if len(held) == 0 || !p.git.Switching && !p.git.Diverged {
		return
	}
	const listed = 20
	var paths []string
	for _, c := range held {
		paths = append(paths, c.path)
	}
	p.Result.PendingNote("git_holds_held", "the remote's commits change files that tools act on unasked: "+quote.List(paths, listed),
		"read them before you have git write any file of those commits")
}
