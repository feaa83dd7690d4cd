package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/git/join"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// joinedFile is a path that the commits have a say in.
type joinedFile struct {
	join.File
	path     string
	versions gitsync.Joined
	local    manifest.Entry
	// from and to are the two versions that the plan is to compare.
	from, to manifest.Entry
	// content is that of to, if that was made here.
	content []byte
	// unjoined is the remote's committed version, if its uncommitted edits on top could not be joined.
	unjoined *manifest.Entry
}

// becomes has the plan replace the local file.
func (f *joinedFile) becomes(file gitsync.File) {
	f.from, f.to, f.content = f.local, file.Entry, file.Content
}

// planned reports that the plan advances the file's baseline.
func (f *joinedFile) planned(plan *plan) bool {
	_, found := manifest.Search(plan.baseline, f.path)
	return found
}

// waiting returns the plan's case for the file, if it waits.
func (f *joinedFile) waiting(plan *plan) (decide.Case, bool) {
	at, ok := slices.BinarySearchFunc(plan.Waiting, f.path, func(c decide.Case, path string) int {
		return manifest.ComparePaths(c.Path, path)
	})
	if !ok {
		return decide.Case{}, false
	}
	return plan.Waiting[at], true
}

func (f *joinedFile) waits(plan *plan, cause link.Cause) bool {
	c, ok := f.waiting(plan)
	return ok && c.Cause() == cause
}

// planFiles plans the working files of a join.
func (j *joiner) planFiles(ctx context.Context) (*plan, error) {
	if err := j.studyFiles(ctx); err != nil {
		return nil, err
	}
	for _, f := range j.files {
		if err := j.chooseVersions(ctx, f); err != nil {
			return nil, err
		}
	}
	before := *j.Result
	plan, err := j.planChosen(ctx)
	if err != nil {
		return nil, err
	}
	again := false
	for _, f := range j.files {
		if c, ok := f.waiting(plan); ok && f.Changed && (c.Situation() == decide.BothChanged || c.Situation() == decide.Discarding) {
			joined, err := j.joinAnyway(ctx, f, c)
			if err != nil {
				return nil, err
			}
			again = again || joined
		}
	}
	if again {
		*j.Result = before
		if plan, err = j.planChosen(ctx); err != nil {
			return nil, err
		}
	}
	for _, f := range j.files {
		if f.unjoined != nil {
			j.Result.Problem(f.path, link.Conflict, "changed on both sides")
		}
	}
	return plan, j.join.Err()
}

// studyFiles gathers the facts about each file that the join or the remote has changed.
func (j *joiner) studyFiles(ctx context.Context) error {
	var changed []gitsync.Committed
	for _, v := range j.join.Files {
		f := &joinedFile{path: v.Path, versions: v, from: j.began.At(v.Path), to: j.theirs.At(v.Path)}
		f.File = join.File{Changed: v.Changed(), Theirs: v.Result.Same(v.Theirs), NewHere: v.Ours.Absent(), NewThere: v.Theirs.Absent()}
		if f.Changed {
			changed = append(changed, gitsync.Committed{Path: v.Path, Before: v.Ours, After: v.Result})
		}
		if f.Changed || !f.from.Same(f.to) {
			j.files = append(j.files, f)
		}
	}
	slices.SortFunc(j.files, func(a, b *joinedFile) int { return manifest.ComparePaths(a.path, b.path) })
	paths := make([]string, len(j.files))
	for i, f := range j.files {
		paths[i] = f.path
	}
	local, err := j.Host.Tree.Peek(ctx, j.Baseline.Tree, paths)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for _, c := range j.heldInCommits(changed) {
		held[c.path] = true
	}
	for _, f := range j.files {
		f.local, f.Held = local.At(f.path), held[f.path]
		f.RemoteClean = f.versions.Theirs.Read().Is(f.to)
		if f.Changed {
			// A directory that the baseline lacks is no clean absence of a file.
			strange := f.local.Kind == manifest.Dir && f.from.Kind != manifest.Dir
			f.LocalClean = !strange && f.versions.Ours.Read().Is(f.local)
			f.Written = !f.LocalClean && f.local.IsLeaf() && f.versions.Result.Read().Is(f.local)
		}
	}
	return j.join.Err()
}

// chooseVersions sets the versions that the plan compares, so that the file comes from its source.
func (j *joiner) chooseVersions(ctx context.Context, f *joinedFile) error {
	source := f.Source()
	if f.RemoteClean && source != join.Remote && source != join.ThreeWay {
		// The remote's version becomes the baseline's without crossing as a file.
		j.keepAsBase(f.versions.Theirs.Read().As(f.to))
	}
	switch source {
	case join.ThreeWay:
	case join.Keep:
		f.from = f.to
	case join.Remote:
		f.from = f.local
	case join.Joined:
		f.becomes(f.versions.Result.CheckedOut())
	case join.JoinedWithLocal:
		ours := f.versions.Ours.CheckedOut()
		j.keepAsBase(ours)
		f.becomes(f.versions.Result.CheckedOut())
		f.from = ours.Entry
	case join.JoinedWithRemote:
		return j.addRemoteEdits(ctx, f)
	}
	return nil
}

// addRemoteEdits joins the remote's uncommitted edits with what git made of a renamed file. Edits that conflict are left for a resolve.
func (j *joiner) addRemoteEdits(ctx context.Context, f *joinedFile) error {
	theirs, result := f.versions.Theirs.CheckedOut(), f.versions.Result.CheckedOut()
	if f.to.Same(result.Entry) {
		f.becomes(result)
		return nil
	}
	var edited gitsync.File
	if f.to.Kind == manifest.File && f.to.Size <= gitsync.MaxContent {
		if err := j.previews.fetch(ctx, []manifest.Change{{Path: f.path, New: f.to}}); err != nil {
			return err
		}
		if content, ok := j.previews.content(f.to); ok {
			edited = gitsync.NewFile(content, f.to.Exec)
		}
	}
	merged, ok, err := j.mergeFiles(ctx, f.path, result, theirs, edited)
	if !ok {
		j.keepAsBase(theirs)
		merged, f.unjoined = result, &theirs.Entry
	}
	f.becomes(merged)
	return err
}

// mergeFiles joins two text files from their base, and reports false if that cannot be done cleanly.
func (j *joiner) mergeFiles(ctx context.Context, path string, ours, base, theirs gitsync.File) (gitsync.File, bool, error) {
	if !isSmallText(ours) || !isSmallText(base) || !isSmallText(theirs) {
		return gitsync.File{}, false, nil
	}
	if byLine, err := j.mergesByLine(ctx, path); err != nil || !byLine {
		return gitsync.File{}, false, err
	}
	content, clean, err := j.mergeText(ctx, ours.Content, base.Content, theirs.Content)
	executable := ours.Exec
	if theirs.Exec != base.Exec {
		executable = theirs.Exec
	}
	return gitsync.NewFile(content, executable), clean && err == nil, err
}

// joinAnyway finds a version for a file of the commits that the plan has left waiting. It reports whether there is one.
func (j *joiner) joinAnyway(ctx context.Context, f *joinedFile, c decide.Case) (bool, error) {
	if f.RemoteClean && !f.versions.Conflicted {
		// The commits lack uncommitted edits that were sent. Those go on top.
		content, ok := j.textOf(f.path, f.local)
		if !ok {
			return false, nil
		}
		ours, result := f.versions.Ours.CheckedOut(), f.versions.Result.CheckedOut()
		merged, ok, err := j.mergeFiles(ctx, f.path, gitsync.NewFile(content, f.local.Exec), ours, result)
		if ok {
			f.becomes(merged)
		}
		return ok, err
	}
	if !f.versions.Conflicted {
		return false, nil
	}
	if err := j.previews.fetch(ctx, []manifest.Change{c.Change}); err != nil {
		return false, err
	}
	entry, content, ok, err := j.merge(ctx, c.Step, true)
	switch {
	case ok:
		f.becomes(gitsync.File{Entry: entry, Content: content})
	case f.RemoteClean:
		// As git does with what it cannot mark: the local file stays, and the remote's is in the index.
		f.from = f.to
	}
	return ok || f.RemoteClean, err
}

// planChosen plans a pull between the chosen versions.
func (j *joiner) planChosen(ctx context.Context) (*plan, error) {
	var from, to []manifest.Change
	for _, f := range j.files {
		if !f.from.Same(j.began.At(f.path)) {
			from = append(from, manifest.Change{Path: f.path, New: f.from})
		}
		if !f.to.Same(j.theirs.At(f.path)) {
			to = append(to, manifest.Change{Path: f.path, New: f.to})
		}
		if f.content != nil {
			if err := j.previews.add(f.path, f.to, f.content); err != nil {
				return nil, err
			}
		}
	}
	j.start, j.remote = manifest.Apply(j.began, from), manifest.Apply(j.theirs, to)
	plan, err := j.plan(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range j.files {
		at, written := manifest.Search(plan.writes, f.path)
		if written && f.content != nil && plan.writes[at].New.Same(f.to) {
			plan.merged[f.path] = f.content
		}
	}
	return plan, nil
}

// nextBaseline returns the changes that give the baseline the remote's real version of all that the join takes.
func (j *joiner) nextBaseline(plan *plan) []manifest.Change {
	paths := manifest.Paths(plan.baseline)
	var committed []manifest.Change
	for _, f := range j.files {
		if f.from.Same(f.to) {
			paths = append(paths, f.path)
		}
		if f.unjoined != nil {
			committed = append(committed, manifest.Change{Path: f.path, New: *f.unjoined})
		}
	}
	return j.baselineChanges(j.began, manifest.Apply(j.theirs, committed), paths)
}
