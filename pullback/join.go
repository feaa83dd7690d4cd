package pullback

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/git/join"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// joiner is a pull that also joins the remote's commits into the local branch.
//
// Git joins the commits among its objects, and never touches a file. The files
// come by a pull's own plan, with all its guards and its undo. For that, the two
// trees that the plan compares are first adjusted where the commits know better.
type joiner struct {
	*puller
	link *gitsync.Link
	// began is the tree that the remote's work began from, and theirs the remote's tree, both as they really are.
	began, theirs *manifest.Node
	files         []*joinedFile
}

// pullJoining takes all of the remote's work. Unless every path of the commits can come, it changes nothing.
func (p *puller) pullJoining(ctx context.Context, git *gitsync.Link) error {
	if verdict := git.Check(); verdict.Busy {
		return verdict.Blocked
	}
	j := &joiner{puller: p, link: git}
	if err := j.joinCommits(ctx); err != nil {
		return err
	}
	plan, err := j.planFiles(ctx)
	if err != nil {
		return err
	}
	if stopped, err := j.stop(plan); err != nil {
		return err
	} else if stopped {
		return p.remember(plan)
	}
	operation, err := p.approve(plan, "pull --merge")
	if err != nil {
		return err
	}
	if !p.DryRun {
		if err := j.carryOut(ctx, plan, operation); err != nil {
			return err
		}
	}
	return j.describe(ctx)
}

func (j *joiner) joinCommits(ctx context.Context) error {
	purpose := gitsync.ToJoin
	if j.DryRun {
		purpose = gitsync.ToRehearse
	}
	j.Progress.Phase(link.PhaseGit)
	compared, err := j.link.Compare(ctx, purpose)
	if err != nil {
		return err
	}
	j.Result.GitNotes(compared.Notes)
	if err := j.KeepGit(j.link); err != nil {
		return err
	}
	if err := j.read(ctx); err != nil {
		return err
	}
	j.theirs = j.remote
	if j.began, err = j.startOfWork(ctx, compared); err != nil {
		return err
	}
	j.join, err = compared.Join(sentFiles{j, ctx})
	return err
}

// stop reports whether the join has to wait, and says for what.
func (j *joiner) stop(plan *plan) (bool, error) {
	const again = "then run `sow pull --merge`"
	j.link.RemoteAbsences = j.RemoteAbsences()
	if absence, ok := j.join.Absence(); ok {
		j.Result.PendingNote(link.CodeNotJoined, absence.String()+", and the remote's commits change it; nothing was changed",
			absence.Remedy(j.Host.Root)+", "+again)
		return true, nil
	}
	reasons := []struct {
		applies    func(*joinedFile) bool
		why, next  string
		resolvable bool
	}{{
		applies: func(f *joinedFile) bool { return f.waits(plan, link.Held) },
		why:     "which is held", resolvable: true,
		next: "settle that, " + again,
	}, {
		applies: func(f *joinedFile) bool { return f.Held && !j.settled(f) },
		why:     "which is held, and is not what the remote's file has",
		next:    "COMMIT, " + again,
	}, {
		applies: func(f *joinedFile) bool { return (j.shadowed(f, plan) || !j.arrives(f, plan)) && j.link.InUse(f.path) },
		why:     "which is a database in use here",
		next:    fault.CloseDatabase,
	}, {
		applies: func(f *joinedFile) bool { return j.shadowed(f, plan) },
		why:     "which exists here and is not carried",
		next:    "move the local one away, or have the remote stop tracking it, " + again,
	}, {
		applies: func(f *joinedFile) bool { return j.unselected(f, plan) },
		why:     "which the selection leaves out",
		next:    "take it with `sow pull PATH`, or have the remote stop tracking it, " + again,
	}, {
		// The other version is one that git made of a renamed file, which no resolve knows.
		applies: func(f *joinedFile) bool { return !j.arrives(f, plan) && f.Source() == join.JoinedWithLocal },
		why:     "which cannot be joined with your uncommitted version",
		next:    "commit yours with `git add -- FILES && git commit -m 'Keep my version' -- FILES`, " + again,
	}, {
		applies: func(f *joinedFile) bool { return !j.arrives(f, plan) },
		why:     "which cannot be joined with what is here", resolvable: true,
		next: "commit your version, or settle that, " + again,
	}}
	for _, reason := range reasons {
		var paths, operands []string
		for _, f := range j.files {
			if f.Changed && reason.applies(f) {
				paths, operands = append(paths, f.path), append(operands, quote.Word(filepath.Join(j.Host.Root, f.path)))
			}
		}
		if len(paths) > 0 {
			// These would advise a resolve, which cannot help. A conflict elsewhere may arise only once the commits are joined.
			j.Result.Problems = slices.DeleteFunc(j.Result.Problems, func(p Problem) bool {
				if decide.Within(string(p.Path), paths) {
					return !reason.resolvable
				}
				return p.Cause == link.Conflict && !holdsAny(string(p.Path), paths)
			})
			next := strings.NewReplacer("FILES", strings.Join(operands, " "), "COMMIT", j.link.CommitThere(paths)).Replace(reason.next)
			j.Result.PendingNote(link.CodeNotJoined,
				"the remote's commits change "+quote.Some(paths)+", "+reason.why+"; nothing was changed", next)
			return true, j.selection.Err()
		}
	}
	return false, nil
}

// holdsAny reports whether one of paths lies within dir.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return manifest.Within(path, dir) })
}

// settled reports that the remote's commit has a held file as the user has accepted it, or as a pull takes it.
func (j *joiner) settled(f *joinedFile) bool {
	return !f.Renamed() && (f.RemoteClean || f.versions.Theirs.Read().Is(j.began.At(f.path)))
}

// unselected reports a path that git would start to track although its file does not come.
func (j *joiner) unselected(f *joinedFile, plan *plan) bool {
	return !f.planned(plan) && !f.versions.Result.Absent() && !j.link.Selected(f.path)
}

// shadowed reports a path at which something local stands that sow does not carry.
func (j *joiner) shadowed(f *joinedFile, plan *plan) bool {
	kind, _ := j.onDisk(f.path)
	if kind == hold.Dir {
		return !f.versions.Result.Absent() && !j.selection.Selects(f.path, true)
	}
	return kind != hold.Absent && !f.planned(plan) && !j.link.Selected(f.path)
}

// arrives reports that the plan deals with a path, or has no need to.
func (j *joiner) arrives(f *joinedFile, plan *plan) bool {
	return f.planned(plan) || j.start.At(f.path).Same(j.remote.At(f.path))
}

// keepOnlyStaged saves the staged versions that the join will unstage, and that no working file has.
func (j *joiner) keepOnlyStaged(ctx context.Context) error {
	staged := map[string]gitsync.Version{}
	for _, c := range j.join.Unstaged {
		if !c.After.Absent() {
			staged[c.Path] = c.After
		}
	}
	paths := slices.SortedFunc(maps.Keys(staged), manifest.ComparePaths)
	local, err := j.Host.Tree.Peek(ctx, j.Baseline.Tree, paths)
	if err != nil {
		return err
	}
	notes, err := j.join.KeepStaged(slices.DeleteFunc(paths, func(path string) bool { return staged[path].Read().Is(local.At(path)) }))
	j.Result.GitNotes(notes)
	return err
}

// carryOut stores how to take the join back, writes the files, and then moves the branch and the index.
func (j *joiner) carryOut(ctx context.Context, plan *plan, operation *undo.Operation) (err error) {
	if err := j.keepOnlyStaged(ctx); err != nil {
		return err
	}
	if operation.Git, err = j.join.Prepare(); err != nil {
		return err
	}
	e := plan.edit
	e.baseline = j.nextBaseline(plan)
	if len(e.writes) == 0 && !operation.Git.Empty() {
		operation.Baseline = e.baseline
		if err := j.Undo.Put(operation, true); err != nil {
			return err
		}
	}
	if err := j.KeepGit(j.link); err != nil {
		return err
	}
	planned := len(j.Result.Problems)
	if err := j.apply(ctx, e, operation); err != nil {
		return err
	}
	var failed []string
	for _, problem := range j.Result.Problems[planned:] {
		if problem.Cause.Pending() {
			failed = append(failed, string(problem.Path))
		}
	}
	if at := slices.IndexFunc(j.files, func(f *joinedFile) bool { return f.Changed && decide.Within(f.path, failed) }); at >= 0 {
		return fault.Transient(link.CodeNotJoined,
			quote.Name(j.files[at].path)+" changed while sow was running, or could not be written, so the branch has not moved",
			"run the same command again, or take back the files that came with `sow undo`")
	}
	if err := j.join.Finish(); err != nil {
		return err
	}
	return j.KeepGit(j.link)
}

// describe says what the join did, and what is left to do.
func (j *joiner) describe(ctx context.Context) (err error) {
	if j.Result.Git, err = j.join.Move(); err != nil {
		return err
	}
	if paths := j.unstaged(); len(paths) > 0 {
		j.Result.Note("git_unstaged", "the merge unstages "+quote.Some(paths)+"; the files stay as they are", "")
	}
	j.Result.GitNotes(j.join.Notes(j.DryRun))
	if j.DryRun {
		return nil
	}
	j.start, j.remote = nil, j.theirs
	return j.describeRemote(ctx, j.link, j.link.Check().Apart)
}

// unstaged returns the paths that were staged and are no longer, but for those whose edits the remote's commits have.
func (j *joiner) unstaged() []string {
	committed := map[string]bool{}
	for _, f := range j.files {
		committed[f.path] = f.Changed && f.RemoteClean && f.local.Same(j.began.At(f.path))
	}
	var paths []string
	for _, c := range j.join.Unstaged {
		if !committed[c.Path] {
			paths = append(paths, c.Path)
		}
	}
	return paths
}
