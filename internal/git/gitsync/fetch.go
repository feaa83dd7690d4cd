package gitsync

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/base/fault"
)

const (
	codeBadObjects = "git_bad_objects"
	codeHistoryGap = "git_history_gap"
)

// fetched is an offer whose objects have been checked and stored.
type fetched struct {
	offer
	// staged is the remote's index against its HEAD.
	staged []change
	// ownTags are the user's.
	ownTags []ref
	// had holds the commits that both sides were known to have, and arrived names the branches that are at none of them.
	had, arrived []string
}

// fetch brings the remote's branches, new tags and HEAD to the link's side refs.
func (l *Link) fetch(ctx context.Context, p pair, q order) (fetched, error) {
	f, err := l.fetchObjects(ctx, p, q)
	if err == nil && f.lfs {
		err = l.fetchLFS(ctx, p, f)
	}
	if err != nil {
		return f, err
	}
	side := slices.Clone(f.branches)
	if f.branch == "" && f.head != "" {
		side = append(side, ref{detachedSide, f.head})
	}
	for _, branch := range f.branches {
		if !slices.Contains(f.had, branch.id) {
			f.arrived = append(f.arrived, branch.name)
		}
	}
	p.memory.crossed(append([]string{f.head}, targets(f.branches)...)...)
	return f, errors.Join(p.setRefs(ctx, l.sideRefs(), side), p.setRefs(ctx, l.sideTags(), f.tags))
}

// fetchObjects is fetch without the refs. q may name more commits that the remote has sent before.
func (l *Link) fetchObjects(ctx context.Context, p pair, q order) (f fetched, err error) {
	if f.had, err = l.commonTips(ctx, p); err != nil {
		return f, err
	}
	q.haves = distinct(append(q.haves, f.had...)...)
	q.cuts = p.shallow()
	if f.ownTags, err = p.refsUnder(ctx, tagsPrefix); err != nil {
		return f, err
	}
	sideTags, err := p.refsUnder(ctx, l.sideTags())
	if err != nil {
		return f, err
	}
	for _, t := range slices.Concat(f.ownTags, sideTags) {
		q.tags = append(q.tags, t.digest())
	}
	if err := l.ask(header{verbFetch, p.local.Path}, &q, &f.offer); err != nil {
		return f, err
	}
	err = receiveRun(l.Channel, func(pack io.Reader) (err error) {
		f.staged, err = p.admit(ctx, pack, f.offer, q.haves)
		return err
	})
	return f, err
}

// commonTips returns the commits that the remote may build on.
func (l *Link) commonTips(ctx context.Context, p pair) ([]string, error) {
	known, err := p.refsUnder(ctx, l.sideRefs())
	if err != nil {
		return nil, err
	}
	tips, err := p.present(ctx, "commit", distinct(slices.Concat([]string{p.memory.head}, p.memory.tips, targets(known))...))
	if err != nil || slices.Contains(tips, p.memory.head) || p.local.Head == "" {
		return tips, err
	}
	// Where the sides have not stood together, as with an adopted remote, it may have any of what a push would send.
	refs, err := p.localRefs(ctx, p.local.Branch)
	if err != nil {
		return nil, err
	}
	sendable := append(targets(refs.tracking), p.local.Head)
	recent, err := p.lines(ctx, each("", sendable, "\n"), "rev-list", "--max-count="+strconv.Itoa(tagReach), "--stdin")
	return distinct(slices.Concat(tips, sendable, recent)...), err
}

// admit checks the pack of an offer apart from the repository, and then adds it. It returns what the offer has staged.
func (p pair) admit(ctx context.Context, pack io.Reader, o offer, haves []string) ([]change, error) {
	box, discard, err := p.quarantine()
	if err != nil {
		return nil, err
	}
	defer discard()
	// Only a repository with no history of its own takes the remote's as it is, shallow and with its old flaws.
	var cuts []string
	checks := "--strict"
	if blank, err := p.blank(ctx, haves); err != nil {
		return nil, err
	} else if blank {
		cuts, checks = o.cuts, checks+"="+oldFlaws
	}
	view, done, err := box.cutAt(cuts)
	if err != nil {
		return nil, err
	}
	defer done()
	box.repo = view
	var staged []change
	if err = box.indexPack(ctx, pack, checks); err == nil {
		staged, err = box.verify(ctx, o, haves)
	}
	if _, refusedByGit := errors.AsType[*exec.ExitError](err); refusedByGit {
		return nil, p.explainRefusal(ctx, o).Because(err)
	}
	if err != nil {
		return nil, err
	}
	if cuts, err = box.present(ctx, "commit", cuts); err != nil {
		return nil, err
	}
	if err := p.setShallow(distinct(append(p.shallow(), cuts...)...)); err != nil {
		return nil, err
	}
	return staged, box.release(p.repo)
}

// oldFlaws are harmless, and common in commits that old programs wrote. `git clone` takes them too.
const oldFlaws = "zeroPaddedFilemode=ignore,zeroPaddedDate=ignore,badTimezone=ignore,badEmail=ignore,missingEmail=ignore," +
	"missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,missingNameBeforeEmail=ignore"

// blank reports whether the repository has no commit at all.
func (p pair) blank(ctx context.Context, haves []string) (bool, error) {
	if p.local.Head != "" || len(haves) > 0 {
		return false, nil
	}
	refs, err := p.refsUnder(ctx, "refs/", "--count=1")
	return len(refs) == 0, err
}

// explainRefusal says why git did not take the objects of an offer.
func (p pair) explainRefusal(ctx context.Context, o offer) *fault.Error {
	if known, err := p.present(ctx, "commit", o.cuts); err != nil || len(known) == len(o.cuts) {
		return errBadObjects()
	}
	return fault.New(fault.Failed, codeHistoryGap, "the remote's history is shallow, and ends before it meets the one here"+where(p.local.Path),
		"get the commits between with `git fetch`, and run the same command again; or bring only the files with `sow pull --history none`")
}

// detachedSide is the side ref of a detached HEAD. No branch can have this name.
const detachedSide = "HEAD"

func errBadObjects() *fault.Error {
	return fault.New(fault.Failed, codeBadObjects, "the remote's commits failed git's checks, and none were kept",
		"look with `sow exec --no-push -- git fsck --strict`, or bring only the files with `sow pull --history none`")
}

// quarantine is a repository whose new objects go to a directory apart.
type quarantine struct {
	*repo
	dir string
}

func (r *repo) quarantine() (q quarantine, discard func(), err error) {
	dir, discard, err := scratch(filepath.Join(r.CommonDir, "objects"))
	if err != nil {
		return q, nil, err
	}
	if err := os.MkdirAll(filepath.Join(dir, "pack"), 0o777); err != nil {
		discard()
		return q, nil, err
	}
	// Quoting keeps a colon from splitting the path.
	objects := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Dir(dir)) + `"`
	return quarantine{r.with("GIT_OBJECT_DIRECTORY="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects), dir}, discard, nil
}

// verify checks that an offer is whole, and returns what it has staged.
func (q quarantine) verify(ctx context.Context, o offer, haves []string) ([]change, error) {
	commits := o.commits()
	if found, err := q.present(ctx, "commit", commits); err != nil {
		return nil, err
	} else if len(found) < len(commits) || o.branch != "" && o.head != lookup(o.branches, o.branch) {
		return nil, errMoved("the remote's branches do not match its commits")
	}
	needed, err := q.objects(ctx, each("", append(commits, targets(o.tags)...), "\n")+each("^", haves, "\n"))
	if err != nil {
		return nil, err
	}
	var staged []change
	if o.tree != "" {
		if staged, err = q.diff(ctx, o.head, o.tree); err != nil {
			return nil, err
		}
	}
	for _, ch := range staged {
		if !validPath(ch.path) {
			return nil, errBadObjects()
		}
		if ch.to.id != "" && ch.to.mode != modeGitlink {
			needed = append(needed, ch.to.id)
		}
	}
	if err := q.requireOwn(ctx, needed, haves); err != nil {
		return nil, err
	}
	return withIntents(staged, o.intents), nil
}

func (r *repo) objects(ctx context.Context, revisions string, options ...string) ([]string, error) {
	return r.lines(ctx, revisions, slices.Concat([]string{"rev-list", "--objects", "--no-object-names", "--missing=allow-promisor"}, options, []string{"--stdin"})...)
}

// requireOwn refuses objects that the remote names without having them, such
// as those of a stash or a private branch: a later push would hand them over.
func (q quarantine) requireOwn(ctx context.Context, needed, haves []string) error {
	arrived, err := q.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=").present(ctx, "", needed)
	if err != nil {
		return err
	}
	without := func(ids, drop []string) []string {
		dropped := setOf(drop)
		return filter(ids, func(id string) bool { return !dropped[id] })
	}
	borrowed := without(needed, arrived)
	for _, extent := range []string{"--no-walk", "--do-walk"} {
		if len(borrowed) == 0 {
			break
		}
		shared, err := q.objects(ctx, each("", haves, "\n"), extent)
		if err != nil {
			return err
		}
		borrowed = without(borrowed, shared)
	}
	if len(borrowed) > 0 {
		return errBadObjects()
	}
	return nil
}

// withIntents adds to staged the paths that the remote has added without content.
func withIntents(staged []change, intents []string) []change {
	changes := byPath(staged)
	for _, path := range intents {
		changes[path] = change{path, changes[path].from, entry{mode: modeIntent}}
	}
	return slices.Collect(maps.Values(changes))
}

// release moves the new objects into r. A pack counts only once its index is there, so that goes last.
func (q quarantine) release(r *repo) error {
	files, err := os.ReadDir(filepath.Join(q.dir, "pack"))
	if err != nil {
		return err
	}
	packs := r.packDir()
	if err := os.MkdirAll(packs, 0o777); err != nil {
		return err
	}
	for _, file := range slices.Backward(files) { // .rev, .pack, .idx
		if err := os.Rename(filepath.Join(q.dir, "pack", file.Name()), filepath.Join(packs, file.Name())); err != nil {
			return err
		}
	}
	return nil
}
