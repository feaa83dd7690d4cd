package gitsync

import (
	"context"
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
func (leg *joinLeg) mergeTrees(ctx context.Context) (err error) {
	ours, theirs := leg.local.Head, leg.theirs.head
	if leg.history.LocalRewrote() {
		if ours, err = leg.superseding(ctx, ours, leg.sent); err != nil {
			return err
		}
	}
	if leg.history.RemoteRewrote() {
		if theirs, err = leg.superseding(ctx, theirs, leg.memory.head); err != nil {
			return err
		}
	}
	records, err := leg.withoutDrivers().records(ctx, "", "merge-tree", "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories", ours, theirs)
	if leg.unfinished = exitedWith(err, 1); len(records) == 0 || !validID(records[0]) || err != nil && !leg.unfinished {
		return leg.explainMergeFailure(ctx, err)
	}
	for _, record := range records[1:] {
		var s stage
		info, path, _ := strings.Cut(record, "\t")
		if _, err := fmt.Sscan(info, &s.mode, &s.id, &s.number); err != nil || !validPath(path) {
			return fmt.Errorf("git merge-tree listed a conflict as %q", record)
		}
		s.path = path
		leg.conflicts = append(leg.conflicts, s)
	}
	leg.labels = []string{"< " + ours, "< local", "> " + theirs, "> remote"}
	leg.changes, err = leg.diff(ctx, leg.local.Head, records[0])
	sortChanges(leg.changes)
	return err
}

// superseding returns a commit with the files of commit, and old in its history too.
func (r *repo) superseding(ctx context.Context, commit, old string) (string, error) {
	return r.asSow().text(ctx, "", "commit-tree", "--no-gpg-sign", "-m", "Supersede", "-p", commit, "-p", old, commit+"^{tree}")
}

func (r *repo) asSow() *repo {
	return r.with("GIT_AUTHOR_NAME="+neutralName, "GIT_AUTHOR_EMAIL="+neutralEmail, "GIT_COMMITTER_NAME="+neutralName, "GIT_COMMITTER_EMAIL="+neutralEmail)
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

func (r *repo) explainMergeFailure(ctx context.Context, failure error) error {
	version, _ := r.text(ctx, "", "version")
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err == nil && major == 2 && minor < 38 {
		return errOldGit(version)
	}
	if failure == nil {
		return fmt.Errorf("git merge-tree gave no tree in %s", r.Top)
	}
	return failure
}

// resolveSent resolves the conflicts that are only between an edit that was sent and itself.
// Git measures both sides from a commit, but they really began from the files that were sent.
func (leg *joinLeg) resolveSent(ctx context.Context, sent Sent) error {
	if len(leg.conflicts) == 0 {
		return nil
	}
	start := leg.start
	if leg.history.RemoteRewrote() {
		start = leg.memory.head
	}
	a := &ancestry{ctx: ctx, repo: leg.repo}
	ourChanges, theirChanges := byPath(a.diff(start, leg.local.Head)), byPath(a.diff(start, leg.theirs.head))
	joined, resolved := byPath(leg.changes), set{}
	for _, path := range leg.conflictedPaths() {
		base := leg.stageOf(path, stageBase)
		ours, theirs := change{path, base, leg.stageOf(path, stageOurs)}, change{path, base, leg.stageOf(path, stageTheirs)}
		// Stages that are not the two sides' own changes of this path come from a rename.
		if ours != ourChanges[path] || theirs != theirChanges[path] || ours.ofSubmodule() || theirs.ofSubmodule() {
			continue
		}
		result, ok, err := leg.mergeFromSent(ctx, sent, ours, theirs, joined[path].path != "")
		if err != nil {
			return err
		}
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
	return a.err
}

// mergeFromSent merges one path with the sent file as its base. byLines means that git was willing to merge its text.
func (leg *joinLeg) mergeFromSent(ctx context.Context, sent Sent, ours, theirs change, byLines bool) (result entry, ok bool, err error) {
	path := under(leg.local.Path, ours.path)
	base, left, right := leg.version(ours.from), leg.version(ours.to), leg.version(theirs.to)
	if sent.Is(path, base) {
		return result, false, nil
	}
	if sent.Is(path, right) && sent.Chosen(path) {
		return theirs.to, true, nil
	}
	if byLines && ours.to.mode == theirs.to.mode {
		if merged, isText := sent.Merge(path, base, left, right); merged != nil {
			id, err := leg.text(ctx, string(merged), "hash-object", "-w", "--no-filters", "--stdin")
			return entry{ours.to.mode, id}, err == nil, err
		} else if isText {
			return result, false, nil
		}
	}
	if sent.Is(path, left) {
		return theirs.to, true, nil
	}
	return ours.to, sent.Is(path, right), nil
}

// commitMerge makes the merge commit, as the user if git knows who that is.
func (leg *joinLeg) commitMerge(ctx context.Context, message string) (string, error) {
	tree, err := leg.treeWith(ctx, leg.local.Head, leg.changes)
	if err != nil {
		return "", err
	}
	author := leg.repo
	if leg.run(ctx, "", "var", "GIT_AUTHOR_IDENT") != nil || leg.run(ctx, "", "var", "GIT_COMMITTER_IDENT") != nil {
		author = leg.asSow()
	}
	return author.text(ctx, message, "commit-tree", "--no-gpg-sign", "-p", leg.local.Head, "-p", leg.theirs.head, tree+"^{tree}")
}
