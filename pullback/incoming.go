package pullback

import (
	"errors"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// incoming returns the remote's changes that the host's own rules let in, and
// those of their paths that are outside the local selection. Whatever the remote
// says, a path comes in only if it is selected here, or the user asked for it.
func (p *puller) incoming() (changes []manifest.Change, unselected map[string]bool, err error) {
	wanted, err := ignore.Compile(p.Settings.PullInclude())
	if err != nil {
		return nil, nil, err
	}
	private, err := ignore.Compile(p.Settings.Private())
	if err != nil {
		return nil, nil, err
	}
	undone := map[string]bool{}
	for _, path := range p.pending.Undone {
		undone[path] = p.Automatic
	}
	all := manifest.Diff(manifest.Apply(p.Baseline.Tree, p.discarded()), p.remote)
	unselected = map[string]bool{}
	admitted := map[string]bool{}
	// needed holds the directories that admitted paths lie in, and thinned those that others do.
	needed, thinned := map[string]bool{}, map[string]bool{}
	for _, secret := range p.Link.Settings.Secrets {
		if settings.InWorkspace(secret.Remote) {
			for dir := range manifest.Ancestors(secret.Remote) {
				thinned[dir] = true
			}
		}
	}
	spared := 0
	for i, c := range all {
		// An empty file is never fetched, so nothing else would keep a hash of the remote's choosing out of the baseline.
		if c.New.Kind == manifest.File && c.New.Size == 0 && c.New.Hash != manifest.Sum(nil) {
			return nil, nil, delta.Violation(errors.New("an empty file with the hash of other content"))
		}
		isDir := c.New.Kind == manifest.Dir || c.New.Kind == manifest.Absent && c.Old.Kind == manifest.Dir
		switch {
		case tree.Reserved(c.Path) || !p.covers(c.Path) || private.Covers(c.Path, isDir) || undone[c.Path]:
		case p.git != nil && p.git.Leave(c.Path):
		case p.NoDelete && c.Old.Kind != manifest.Absent && !c.New.IsLeaf() && c.New.Kind != manifest.Opaque:
			if c.Old.IsLeaf() && !p.absent(c.Path) {
				spared++
			}
		case p.selection.Selects(c.Path, isDir) && (!isDir || !c.Old.IsLeaf() || p.selection.Selects(c.Path, false)):
			admitted[c.Path] = true
		case within(c.Path, p.named) || wanted.Covers(c.Path, isDir) || p.heldSecret(c):
			admitted[c.Path], unselected[c.Path] = true, true
			if c.Old.IsLeaf() && c.New.IsLeaf() && p.absent(c.Path) {
				all[i].Old = manifest.Entry{}
			}
		case c.Old.Kind == manifest.Absent && c.New.IsLeaf():
			p.nameIfInTheWay(c.Path)
		}
		if admitted[c.Path] && c.New.Kind == manifest.Opaque {
			p.Result.Opaque(c.Path, c.New, "on the remote")
			admitted[c.Path] = false
		}
		marks := thinned
		if admitted[c.Path] {
			marks = needed
		}
		if c.New.IsLeaf() || !admitted[c.Path] || c.MakesDir() && len(p.remote.Find(c.Path).Children) == 0 {
			for dir := range manifest.Ancestors(c.Path) {
				marks[dir] = true
			}
		}
	}
	if spared > 0 {
		p.Result.Note("deletions_skipped", "kept "+english.Plural(spared, "file", "")+" that the remote deleted", "a pull without --no-delete deletes the same here")
	}
	changes = manifest.Without(all, func(c manifest.Change) bool {
		if c.MakesDir() && c.Old.Kind == manifest.Absent && !tree.Reserved(c.Path) && (needed[c.Path] || thinned[c.Path]) {
			return !needed[c.Path]
		}
		return !admitted[c.Path]
	})
	return changes, unselected, p.selection.Err()
}

// discarded returns the deletion of the named paths that were fetched before, and removed here
// since. Outside the selection that is no edit, as no push carries it, so they are fetched again.
func (p *puller) discarded() []manifest.Change {
	var gone []manifest.Change
	check := func(path string, n *manifest.Node) {
		if n != nil && !p.selection.Selects(path, n.Kind == manifest.Dir) && p.absent(path) {
			gone = append(gone, manifest.Change{Path: path})
		}
	}
	for _, named := range p.named {
		top := p.Baseline.Tree.Find(named)
		check(named, top)
		for path, n := range top.All() {
			check(named+"/"+path, n)
		}
	}
	manifest.Sort(gone)
	return gone
}

// heldSecret reports a path such as .envrc, which is never sent, and which is to be held rather than passed over.
func (p *puller) heldSecret(c manifest.Change) bool {
	if p.selection.Why(c.Path, false).Verdict != ignore.Secret {
		return false
	}
	_, held := p.policy.Check(hold.Incoming{Path: c.Path, Kind: hold.File}, p.onDisk)
	return held
}

// nameIfInTheWay tells the user of a new remote file that is not pulled, where an unselected local one stands.
func (p *puller) nameIfInTheWay(path string) {
	const enough = 100
	parent, _ := manifest.Split(path)
	// Below a directory that is left out, the two sides are expected to differ.
	if len(p.Result.Problems) >= enough || parent != "" && !p.selection.Selects(parent, true) {
		return
	}
	if !p.absent(path) {
		p.Result.Problem(path, link.InTheWay, "")
	}
}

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
	return p.Host.Store.Get(version.Hash)
}
