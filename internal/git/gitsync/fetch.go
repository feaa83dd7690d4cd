package gitsync

import (
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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

// fetch brings the remote's branches, new tags and HEAD to the link's side refs. A failure brings nothing.
func (p pair) fetch(q order) fetched {
	f := p.fetchObjects(q)
	if f.lfs {
		p.fetchLFS(f)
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
	p.setRefs(p.link.sideRefs(), side)
	p.setRefs(p.link.sideTags(), f.tags)
	if p.failed() {
		return fetched{}
	}
	p.memory.crossed(append([]string{f.head}, targets(f.branches)...)...)
	return f
}

// fetchObjects is fetch without the refs. q may name more commits that the remote has sent before.
func (p pair) fetchObjects(q order) fetched {
	f := fetched{had: p.commonTips(), ownTags: p.refsUnder(tagsPrefix)}
	q.haves, q.cuts = distinct(append(q.haves, f.had...)...), p.shallow()
	q.tags = transform(slices.Concat(f.ownTags, p.refsUnder(p.link.sideTags())), ref.digest)
	f.offer = ask[offer](p, verbFetch, &q)
	p.do(func() error {
		return receiveRun(p.link.Channel, func(pack io.Reader) (err error) {
			f.staged, err = p.admit(pack, f.offer, q.haves)
			return err
		})
	})
	return f
}

// commonTips returns the commits that the remote may build on.
func (p pair) commonTips() []string {
	tips := p.presentCommits(slices.Concat([]string{p.memory.head}, p.memory.tips, targets(p.refsUnder(p.link.sideRefs())))...)
	if slices.Contains(tips, p.memory.head) || p.local.Head == "" {
		return tips
	}
	// Where the sides have not stood together, as with an adopted remote, it may have any of what a push would send.
	sendable := append(targets(p.localRefs(p.local.Branch).tracking), p.local.Head)
	return distinct(slices.Concat(tips, sendable, p.recentCommits(sendable, tagReach))...)
}

// admit checks the pack of an offer apart from the repository, and then adds it. It returns what the offer has staged.
// It also returns its failure, and does not record it, since one of the sender's outranks it.
func (p pair) admit(pack io.Reader, o offer, haves []string) ([]change, error) {
	r := p.attempt()
	// Only a repository with no history of its own takes the remote's as it is, shallow and with its old flaws.
	var cuts []string
	checks := "--strict"
	if p.local.Head == "" && len(haves) == 0 && len(r.refsUnder("refs/", "--count=1")) == 0 {
		cuts, checks = o.cuts, checks+"="+oldFlaws
	}
	view, done := r.cutAt(cuts)
	defer done()
	box, discard := view.quarantine()
	defer discard()
	if r.failed() {
		return nil, r.Err()
	}
	box.fail(box.indexPack(pack, checks))
	staged := box.verify(o, haves)
	if _, refusedByGit := errors.AsType[*exec.ExitError](r.Err()); refusedByGit {
		return nil, p.explainRefusal(o).Because(r.Err())
	}
	r.setShallow(distinct(append(r.shallow(), box.presentCommits(cuts...)...)...))
	r.do(box.release)
	return staged, r.Err()
}

// oldFlaws are harmless, and common in commits that old programs wrote. `git clone` takes them too.
const oldFlaws = "zeroPaddedFilemode=ignore,zeroPaddedDate=ignore,badTimezone=ignore,badEmail=ignore,missingEmail=ignore," +
	"missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,missingNameBeforeEmail=ignore"

// explainRefusal says why git did not take the objects of an offer.
func (p pair) explainRefusal(o offer) *fault.Error {
	if p.hasCommits(o.cuts...) {
		return errBadObjects()
	}
	return fault.New(fault.Failed, codeHistoryGap,
		"the remote's history is shallow, and ends before it meets the one here"+where(p.local.Path),
		"get the commits between with `git fetch`, and run the same command again; "+
			"or bring only the files with `sow pull --history none`")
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

func (r *repo) quarantine() (q quarantine, discard func()) {
	dir, discard := r.scratch(filepath.Join(r.CommonDir, "objects"))
	r.do(func() error { return os.MkdirAll(filepath.Join(dir, "pack"), 0o777) })
	// Quoting keeps a colon from splitting the path.
	objects := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Dir(dir)) + `"`
	return quarantine{r.with("GIT_OBJECT_DIRECTORY="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects), dir}, discard
}

// verify checks that an offer is whole, and returns what it has staged.
func (q quarantine) verify(o offer, haves []string) []change {
	commits := o.commits()
	if !q.hasCommits(commits...) || o.branch != "" && o.head != lookup(o.branches, o.branch) {
		q.fail(errMoved("the remote's branches do not match its commits"))
	}
	needed := q.listObjects(revRange(append(commits, targets(o.tags)...), haves))
	var staged []change
	if o.tree != "" {
		staged = q.diff(o.head, o.tree)
	}
	for _, ch := range staged {
		if !validPath(ch.path) {
			q.fail(errBadObjects())
		}
		if ch.writes() && ch.to.mode != modeGitlink {
			needed = append(needed, ch.to.id)
		}
	}
	q.requireOwn(needed, haves)
	return withIntents(staged, o.intents)
}

func (r *repo) listObjects(revisions string, options ...string) []string {
	args := []string{"rev-list", "--objects", "--no-object-names", "--missing=allow-promisor"}
	return r.lines(revisions, slices.Concat(args, options, []string{"--stdin"})...)
}

// requireOwn refuses objects that the remote names without having them, such
// as those of a stash or a private branch: a later push would hand them over.
func (q quarantine) requireOwn(needed, haves []string) {
	borrowed := without(needed, q.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=").present("", needed))
	for _, extent := range []string{"--no-walk", "--do-walk"} {
		if len(borrowed) > 0 {
			borrowed = without(borrowed, q.listObjects(revRange(haves, nil), extent))
		}
	}
	if len(borrowed) > 0 {
		q.fail(errBadObjects())
	}
}

// withIntents adds to staged the paths that the remote has added without content.
func withIntents(staged []change, intents []string) []change {
	changes := byPath(staged)
	for _, path := range intents {
		changes[path] = change{path, changes[path].from, entry{mode: modeIntent}}
	}
	return slices.Collect(maps.Values(changes))
}

// release moves the new objects into the repository. A pack counts only once its index is there, so that goes last.
func (q quarantine) release() error {
	files, err := os.ReadDir(filepath.Join(q.dir, "pack"))
	if err != nil {
		return err
	}
	packs := q.packDir()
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
