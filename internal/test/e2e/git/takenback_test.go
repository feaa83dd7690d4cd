package git_test

import (
	"fmt"
	"testing"
)

func TestTheRemotesOwnResetStands(t *testing.T) {
	for _, mode := range []string{"--soft", "--mixed", "--hard"} {
		for _, carried := range []string{"pull", "push"} {
			for step, want := range map[string]string{"pull --switch": "dir/c: 1", "push --switch": "a: 2"} {
				t.Run(fmt.Sprint(mode, " after a ", carried, ", ", step), func(t *testing.T) {
					w := seeded(t, project)
					if carried == "pull" {
						w.there("commit a 2")
					} else {
						w.here("commit a 2")
					}
					w.Sow(0, carried)
					head := w.there("git reset -q " + mode + " HEAD~; git rev-parse HEAD")
					w.statusNotes("git_taken_back")
					out := w.Sow(0, "push").Says("taken back 1 commit")
					w.Sow(0, "push")
					w.equal(w.there("git rev-parse HEAD"), head)
					w.statusNotes("git_taken_back")

					w.follow(out, step)
					w.equal(w.here("git log -1 --format=%s"), want)
					w.inStep()
				})
			}
		}
	}
}

func TestAPullNamesTheRemotesReset(t *testing.T) {
	w := seeded(t, project)
	head := w.there("git reset -q --hard HEAD~; git rev-parse HEAD")
	out := w.Sow(0, "pull").Says("taken back 1 commit")
	w.Sow(0, "push")
	w.statusNotes("git_taken_back")
	w.follow(out, "pull --switch")
	w.equal(w.here("git rev-parse HEAD"), head)
	w.inStep()
}

func TestANewCommitMovesAResetRemoteAndSaysSo(t *testing.T) {
	w := seeded(t, project)
	w.there("git reset -q --soft HEAD~")
	w.here("commit a 2")
	w.Sow(0, "push").Says("taken back 1 commit")
	w.Sow(0, "pull")
	w.inStep()
}

func TestAPushRepairsARestoredBranch(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"files and a commit": {"true", "commit a 2"},
		"only a commit":      {"true", "git commit -q --allow-empty -m empty"},
		"a commit that the remote had": {
			"git switch -qc side; commit a 2; git switch -q main; git -C ../remote fetch -q $PWD side", "git merge -q side",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.here(c.before + "; cp -a ../remote ../checkpoint; " + c.after)
			w.Sow(0, "push")
			w.here("rm -rf ../remote; mv ../checkpoint ../remote")
			w.Sow(0, "push")
			w.inStep()
		})
	}
}

func TestAMoveBackwardsIsNotCountedInCommits(t *testing.T) {
	w := seeded(t, project)
	head := w.here("git reset -q --hard HEAD~; git rev-parse --short=7 HEAD")
	w.Sow(0, "push").Says("the remote moved to " + head)
	head = w.there("git reset -q --hard HEAD~; git rev-parse --short=7 HEAD")
	w.Sow(0, "pull", "--switch").Says("switched to main, at " + head)
}

func TestANewCloneCountsOnlyItsOwnCommits(t *testing.T) {
	w := seeded(t, project+"git clone -q --no-local . ../again")
	w.here("commit a lost")
	w.Sow(0, "push")
	w.here("cd ../again; commit b 2; cd ..; rm -rf local; mv again local")
	w.Sow(0, "status").Says("has 1 commit to push")
	w.Sow(0, "push").Says("the remote took 1 commit.")
}
