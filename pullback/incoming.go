package pullback

import (
	"errors"

	"github.com/dustin/go-humanize/english"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/decide"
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
	scopeOf, err := p.scopes()
	if err != nil {
		return nil, nil, err
	}
	all := manifest.Diff(manifest.Apply(p.base(), p.toFetchAgain()), p.remote)
	p.absences = p.Absences(nil, all)
	p.absentEdits = p.NameFrozen(all, p.absences, p.Result)
	admitted, unselected := map[string]bool{}, map[string]bool{}
	spared := 0
	for i, c := range all {
		// An empty file is never fetched, so nothing else would keep a hash of the remote's choosing out of the baseline.
		if c.New.Kind == manifest.File && c.New.Size == 0 && c.New.Hash != manifest.Sum(nil) {
			return nil, nil, delta.Violation(errors.New("an empty file with the hash of other content"))
		}
		scope := scopeOf(c)
		switch decide.Admit(c, scope, p.NoDelete) {
		case decide.Admitted:
			admitted[c.Path], unselected[c.Path] = true, scope == decide.Requested
			if unselected[c.Path] && c.Old.IsLeaf() && c.New.IsLeaf() && p.absent(c.Path) {
				all[i].Old = manifest.Entry{}
			}
		case decide.Spared:
			if !p.absent(c.Path) {
				spared++
			}
		case decide.Unwanted:
			p.nameIfInTheWay(c.Path)
		case decide.Uncarriable:
			p.Result.Opaque(c.Path, c.New, "on the remote")
		case decide.Dropped:
		}
	}
	if spared > 0 {
		p.Result.Note("deletions_skipped", "kept "+english.Plural(spared, "file", "")+" that the remote deleted",
			"a pull without --no-delete deletes the same here")
	}
	return decide.Incoming(all, admitted, p.remote, p.secretPaths()), unselected, p.selection.Err()
}

// scopes returns the function that says what the host's rules make of a change's path.
func (p *puller) scopes() (func(manifest.Change) decide.Scope, error) {
	wanted, err := ignore.Compile(p.Settings.PullInclude())
	if err != nil {
		return nil, err
	}
	private, err := ignore.Compile(p.Settings.Private())
	if err != nil {
		return nil, err
	}
	undone := map[string]bool{}
	for _, path := range p.pending.Undone {
		undone[path] = p.Automatic
	}
	return func(c manifest.Change) decide.Scope {
		isDir := decide.IsDir(c)
		replacesFile := isDir && c.Old.IsLeaf()
		switch {
		case tree.Reserved(c.Path), private.Covers(c.Path, isDir), p.Ledger.Unmounted(c.Path), p.absences.Cover(c.Path):
			return decide.Barred
		case !p.covers(c.Path), undone[c.Path], p.comesByCommits(c):
			return decide.Barred
		case p.pulls(c.Path, isDir) && (!replacesFile || p.pulls(c.Path, false)):
			return decide.Selected
		case c.New.Kind == manifest.Absent && p.selection.Selects(c.Path, isDir):
			// Deleting an encrypted file takes no key.
			return decide.Selected
		case p.selection.Why(c.Path, isDir).Verdict == ignore.Foreign:
			return decide.Barred
		case decide.Within(c.Path, p.named), wanted.Covers(c.Path, isDir), p.heldSecret(c):
			return decide.Requested
		}
		return decide.Unselected
	}, nil
}

// comesByCommits reports a path whose change is left to git. Where the histories have diverged, one that was named comes all the same.
func (p *puller) comesByCommits(c manifest.Change) bool {
	if p.git == nil || p.git.Diverged && decide.Within(c.Path, p.named) {
		return false
	}
	return p.git.Leave(c.Path) || p.git.Joined(c.Path, c.New)
}

// secretPaths returns where in the remote workspace the link's secrets are.
func (p *puller) secretPaths() []string {
	var paths []string
	for _, secret := range p.Link.Settings.Secrets {
		if settings.InWorkspace(secret.Remote) {
			paths = append(paths, secret.Remote)
		}
	}
	return paths
}

// toFetchAgain returns the deletion of the named paths that were fetched before, and removed here
// since. Outside the selection that is no edit, as no push carries it, so they are fetched again.
func (p *puller) toFetchAgain() []manifest.Change {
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
	if p.selection.Why(c.Path, false).Verdict != ignore.Secret || c.Old.Kind == manifest.Absent && p.selection.IsIgnored(c.Path) {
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
	// So are they in a secret that both ignore.
	if !p.absent(path) && (!p.selection.IsSecret(path) || !p.selection.IsIgnored(path)) {
		p.Result.Problem(path, link.InTheWay, "")
	}
}
