package gitsync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// stage is one index entry of an unmerged path.
type stage struct {
	path   string
	number int
	entry
}

// The numbers of stages.
const (
	stageBase = iota + 1
	stageOurs
	stageTheirs
)

func (leg *joinLeg) stageOf(path string, number int) entry {
	at := slices.IndexFunc(leg.conflicts, func(s stage) bool { return s.path == path && s.number == number })
	if at < 0 {
		return entry{}
	}
	return leg.conflicts[at].entry
}

func sortChanges(changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
}

// mergeTrees has git merge the two HEADs among its objects. A side that rewrote
// commits is given the old ones as a second parent, which makes them the merge base.
func (leg *joinLeg) mergeTrees() {
	ours, theirs := leg.local.Head, leg.theirs.head
	if leg.history.LocalRewrote() {
		ours = leg.asSow().commit(ours+"^{tree}", "Supersede\n", ours, leg.sent)
	}
	if leg.history.RemoteRewrote() {
		theirs = leg.asSow().commit(theirs+"^{tree}", "Supersede\n", theirs, leg.memory.head)
	}
	out, err := leg.withoutDrivers().try("",
		"merge-tree", "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories", ours, theirs)
	tree, conflicts, _ := strings.Cut(out, "\x00")
	leg.unfinished = exitedWith(err, 1)
	if !validID(tree) || err != nil && !leg.unfinished {
		leg.needNewGit()
		leg.fail(cmp.Or(err, fmt.Errorf("git merge-tree gave no tree in %s", leg.Top)))
		return
	}
	for _, record := range split(conflicts, 0) {
		info, path, _ := strings.Cut(record, "\t")
		s := stage{path: path}
		if _, err := fmt.Sscan(info, &s.mode, &s.id, &s.number); err != nil || !validPath(path) {
			leg.fail(fmt.Errorf("git merge-tree listed a conflict as %q", record))
			return
		}
		leg.conflicts = append(leg.conflicts, s)
	}
	leg.labels = []string{"< " + ours, "< local", "> " + theirs, "> remote"}
	leg.changes = leg.diff(leg.local.Head, tree)
	sortChanges(leg.changes)
}

// commit makes a commit, on no branch. A parent may be "".
func (r *repo) commit(tree, message string, parents ...string) string {
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	for _, parent := range distinct(parents...) {
		args = append(args, "-p", parent)
	}
	return r.text(message, args...)
}

func (r *repo) asSow() *repo {
	return r.with("GIT_AUTHOR_NAME="+neutralName, "GIT_AUTHOR_EMAIL="+neutralEmail,
		"GIT_COMMITTER_NAME="+neutralName, "GIT_COMMITTER_EMAIL="+neutralEmail)
}

// withoutDrivers returns r with every merge driver replaced by one that fails, which leaves its files in conflict.
func (r *repo) withoutDrivers() *repo {
	safe := r.with("SOW_MERGE_DRIVER=exit 1")
	for key := range r.config {
		if strings.HasPrefix(key, "merge.") && strings.HasSuffix(key, ".driver") {
			// Unlike -c, this takes a name with "=" in it.
			safe.flags = append(slices.Clip(safe.flags), "--config-env="+key+"=SOW_MERGE_DRIVER")
		}
	}
	return safe
}

// needNewGit refuses a git that cannot merge among its objects.
func (r *repo) needNewGit() {
	version, _ := r.try("", "version")
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err == nil && major == 2 && minor < 38 {
		r.refuse("git_too_old", "joining commits takes git 2.38 or later, and this is "+version+"; nothing was changed",
			"install a newer git, or put the remote's work on a branch with `sow pull --branch NAME`")
	}
}

// resolveSent resolves the conflicts that are only between an edit that was sent and itself.
// Git measures both sides from a commit, but they really began from the files that were sent.
func (leg *joinLeg) resolveSent(sent Sent) {
	if len(leg.conflicts) == 0 {
		return
	}
	start := leg.start
	if leg.history.RemoteRewrote() {
		start = leg.memory.head
	}
	ourChanges, theirChanges := byPath(leg.diff(start, leg.local.Head)), byPath(leg.diff(start, leg.theirs.head))
	joined, resolved := byPath(leg.changes), set{}
	for _, path := range leg.conflictedPaths() {
		base := leg.stageOf(path, stageBase)
		ours, theirs := change{path, base, leg.stageOf(path, stageOurs)}, change{path, base, leg.stageOf(path, stageTheirs)}
		// Stages that are not the two sides' own changes of this path come from a rename.
		if ours != ourChanges[path] || theirs != theirChanges[path] || ours.ofSubmodule() || theirs.ofSubmodule() {
			continue
		}
		result, ok := leg.mergeFromSent(sent, ours, theirs, joined[path].path != "")
		if !ok {
			continue
		}
		resolved[path], joined[path] = true, change{path, ours.to, result}
		if result == ours.to {
			delete(joined, path)
		}
	}
	leg.conflicts = filter(leg.conflicts, func(s stage) bool { return !resolved[s.path] })
	leg.changes, leg.unfinished = slices.Collect(maps.Values(joined)), len(leg.conflicts) > 0
	sortChanges(leg.changes)
}

// mergeFromSent merges one path with the sent file as its base. byLines means that git was willing to merge its text.
func (leg *joinLeg) mergeFromSent(sent Sent, ours, theirs change, byLines bool) (result entry, ok bool) {
	path := leg.inWorkspace(ours.path)
	base, left, right := leg.version(ours.path, ours.from), leg.version(ours.path, ours.to), leg.version(ours.path, theirs.to)
	if sent.Is(path, base) {
		return result, false
	}
	if sent.Is(path, right) && sent.Chosen(path) {
		return theirs.to, true
	}
	if byLines && ours.to.mode == theirs.to.mode {
		if merged, isText := sent.Merge(path, base, left, right); merged != nil {
			return entry{ours.to.mode, leg.storeBlob(merged)}, true
		} else if isText {
			return result, false
		}
	}
	if sent.Is(path, left) {
		return theirs.to, true
	}
	return ours.to, sent.Is(path, right)
}

// commitMerge makes the merge commit, as the user if git knows who that is.
func (leg *joinLeg) commitMerge() string {
	tree := leg.treeWith(leg.local.Head, leg.changes) + "^{tree}"
	author, user := leg.repo, leg.attempt()
	user.run("", "var", "GIT_AUTHOR_IDENT")
	user.run("", "var", "GIT_COMMITTER_IDENT")
	if user.failed() {
		author = leg.asSow()
	}
	return author.commit(tree, leg.message(), leg.local.Head, leg.theirs.head)
}
