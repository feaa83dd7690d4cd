package gitsync

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
)

func TestPullAdvancesAndReverts(t *testing.T) {
	w := seeded(t)
	before := w.here("echo mine > b && git add b && git rev-parse HEAD && git ls-files -s")
	w.there("commit a 2 && git rm -qr dir && commit dir 1 && git commit -qam swap --allow-empty && echo s > s && git add s")
	equal(t, "touched", joinPaths(w.pull().Arriving), "a,dir,dir/c,s")
	equal(t, "status", w.here("git status -s"), "M  b\nA  s")
	undo := w.undo
	for range 2 {
		notes, err := Revert(t.Context(), w.local, &w.memory, undo)
		must(t, err)
		w.noted(notes)
		equal(t, "after undo", w.here("git rev-parse HEAD && git ls-files -s"), before)
	}
	tip := w.there("git rev-parse HEAD")
	w.push()
	equal(t, "the remote's HEAD", w.there("git rev-parse HEAD"), tip)
	w.pull()
	w.push()
	w.inStep()

	tip = w.here("commit later 1 && git rev-parse HEAD")
	notes, err := Revert(t.Context(), w.local, &w.memory, w.undo)
	must(t, err)
	w.noted(notes, "git_not_reverted")
	equal(t, "HEAD", w.here("git rev-parse HEAD"), tip)
}

func TestRemoteCommitsWhatWasStaged(t *testing.T) {
	w := seeded(t)
	w.here("echo 2 > a && git add a")
	w.push()
	w.there("echo 3 > a && git commit -qam three")
	w.pull()
	w.inStep()
}

func TestRemoteCommitsAnIgnoredLocalFile(t *testing.T) {
	w := newWorld(t, project+" && commit .gitignore .env && echo hunter2 > .env")
	w.excluded[".env"] = true
	w.push()
	w.there("commit .env theirs && rm .env")
	p, err := w.dial().Pull(t.Context(), PullOptions{})
	must(t, err)
	undo, err := p.Prepare(func(string) bool { return true })
	must(t, err)
	must(t, p.Finish())
	w.noted(p.Notes, "git_not_advanced")
	equal(t, "moved", !undo.Empty() || p.Moved, false)
	w.push()
	equal(t, "leaked", strings.Contains(w.there(allObjects), "hunter2"), false)
	w.there("git switch -qc other")
	_, err = w.dial().Pull(t.Context(), PullOptions{Switch: true})
	w.fails(err, "git_not_carried")
}

func TestReview(t *testing.T) {
	w := seeded(t)
	w.excluded["secret"] = true
	const state = "git status -s && git rev-parse HEAD"
	local := w.here("commit own 1 && " + state)
	remote := w.there("git switch -qc agent && commit a 2 && echo 2 > b && git add b && rm dir/c && echo 1 > .envrc && echo 1 > secret && " + state)
	for range 2 {
		review, err := w.dial().Review(t.Context(), "review/box")
		must(t, err)
		equal(t, "paths", joinPaths(review.Changes), ".envrc,a,b,dir/c")
		equal(t, "shown", strings.Contains(w.here(w.printed(review.Notes[0].Next)[0]), " b/.envrc"), true)
		equal(t, "local", w.here(state), local)
		equal(t, "remote", w.there(state), remote)
		w.there("echo 3 >> .envrc")
	}
	w.here("git branch mine")
	for name, code := range map[string]string{"main": "git_branch_in_use", "mine": "git_branch_exists", "--force": "bad_branch"} {
		_, err := w.dial().Review(t.Context(), name)
		w.fails(err, code)
	}
}

func TestRemoteAttributesRunNothing(t *testing.T) {
	w := seeded(t)
	w.here("git config filter.x.clean 'touch ../ran; cat' && git config filter.x.required true && git config core.fsmonitor 'touch ../ran #'")
	w.there("commit .gitattributes '* filter=x' && commit a 2 && echo 1 > i && git add -N i")
	w.pull()
	w.there("git switch -qc other && commit b 2")
	w.pullWith(PullOptions{Switch: true})
	w.link("other").push()
	equal(t, "a filter ran", exists(w.local+"/../ran"), false)
}

func TestBadObjectsAreNotKept(t *testing.T) {
	w := seeded(t)
	w.there(`tree=$(printf '100644 blob %s\tconfig\n' $(git rev-parse HEAD:a) | git mktree)
		git branch bad $(git commit-tree -m bad $(printf '040000 tree %s\t.GIT\n' $tree | git mktree))`)
	const kept = "find .git/objects .git/refs -type f | sort"
	before := w.here(kept)
	_, err := w.dial().Pull(t.Context(), PullOptions{})
	next := w.fails(err, "git_bad_objects")
	equal(t, "objects and refs", w.here(kept), before)
	equal(t, "fsck", strings.Contains(w.here(w.printed(next)[0]+" 2>&1 || true"), "hasDotgit"), true)
}

func TestRemoteCannotNameAPrivateCommit(t *testing.T) {
	w := seeded(t)
	private := w.here("git switch -qc private && commit p hunter2 && git switch -q main && git rev-parse private")
	l := w.dialAgent(func(ch Channel, _ []byte) error {
		must(t, sendValue(ch, &offer{position: position{"main", private}, branches: []ref{{"main", private}}, tree: private}, nil))
		return sendRun(ch, func(pack io.Writer) error {
			_, err := io.WriteString(pack, "PACK\x00\x00\x00\x02\x00\x00\x00\x00")
			return err
		})
	})
	l.Remote.Repos[0].Head = private
	_, err := l.Pull(t.Context(), PullOptions{})
	w.fails(err, "git_bad_objects")
}

func TestDecodingRefusesUnsafeNames(t *testing.T) {
	id := strings.Repeat("a", 40)
	for _, bad := range []RepoState{
		{Branch: "--upload-pack=x"}, {Branch: "a/../b"}, {Branch: "a\nb"}, {Branch: "x.lock"}, {Branch: "HEAD"},
		{Head: "HEAD"}, {Head: id + "^"}, {Path: "../x"}, {Path: "/x"}, {Path: "a/.GIT"}, {Busy: 99},
	} {
		state := State{Repos: []RepoState{{Branch: "main", Head: id}, bad}}
		if codec.Decode(codec.Append(nil, &state), new(State)) == nil {
			t.Errorf("accepted %+v", bad)
		}
	}
	for _, text := range []string{"0", "-3", "some", "99999999999"} {
		if _, err := ParseHistory(text); !fault.Is(err, "bad_history") {
			t.Errorf("--history %s: %v", text, err)
		}
	}
}

func TestRemoteCannotTrackAnIgnoredFile(t *testing.T) {
	w := newWorld(t, project+" && commit .gitignore .env && mkdir conf && echo hunter2 | tee .env > conf/.env")
	w.excluded[".env"], w.excluded["conf/.env"] = true, true
	w.push()
	w.there("touch conf .env && git add -fN conf .env && rm conf")
	p, err := w.dial().Pull(t.Context(), PullOptions{})
	must(t, err)
	_, err = p.Prepare(func(string) bool { return true })
	must(t, err)
	must(t, p.Finish())
	equal(t, "tracked", w.here("git ls-files '*.env'"), "")
}

func TestTakingTurnsKeepsStatusEqual(t *testing.T) {
	steps := []string{
		"echo $N > $F", "echo $N > $F; git add $F", "echo $N > $F; git add -N $F", "rm -f $F", "git rm -qf --ignore-unmatch $F",
		"git rm -qf --cached --ignore-unmatch $F", "git reset -q", "git add -A", "git commit -qm $N --allow-empty", "git commit -qam $N --allow-empty",
	}
	random := rand.New(rand.NewPCG(1, 2))
	w := seeded(t)
	for turn := range 16 {
		side, sync := w.here, func() { w.push() }
		if random.IntN(2) == 0 {
			side, sync = w.there, func() { w.pull() }
		}
		var script strings.Builder
		for step := range 4 {
			fmt.Fprintf(&script, "N=%d.%d F=%c; %s\n", turn, step, 'a'+random.IntN(3), steps[random.IntN(len(steps))])
		}
		t.Log(script.String())
		side(script.String())
		sync()
		w.same("git status --porcelain=v2 --branch")
		w.idle()
	}
}
