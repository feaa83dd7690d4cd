package git_test

import "testing"

func TestRestoredRemote(t *testing.T) {
	for name, work := range map[string]func(w world){
		"pushed":  func(w world) { w.here("commit a 2; commit new/d 1; git tag v1"); w.Sow(0, "push") },
		"amended": func(w world) { w.here("echo 2 > a; git commit -qa --amend -m amended"); w.Sow(0, "push") },
		"pulled":  func(w world) { w.there("commit a 2; git rm -qr dir; git commit -qm gone"); w.Sow(0, "pull") },
		"staged":  func(w world) { w.here("echo 2 > a; git add a"); w.Sow(0, "push") },
		"no file": func(w world) { w.here("git commit -q --amend -m reworded"); w.Sow(0, "push") },
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"echo 2 > b; git add b")
			w.here("cp -a ../remote ../saved")
			work(w)
			w.here("rm -r ../remote; cp -a ../saved ../remote")
			w.unchanged(func() { w.Sow(0, "pull") })
			w.Sow(0, "push")
			w.inStep()
			w.same("git tag")
		})
	}
}

func TestRemoteSeededAgain(t *testing.T) {
	for name, script := range map[string]string{"removed": "rm -r ../remote", "emptied": "rm -r .git .sow *", "but for .git": "rm -r *"} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"git tag v1; "+mess)
			w.there(script)
			w.Sow(4, "pull")
			w.seed(0)
			w.inStep()
			w.same("git log; git tag")
		})
	}
}

func TestRemoteLosesItsRepository(t *testing.T) {
	w := seeded(t, project+"git tag v1; "+mess)
	for _, script := range []string{"rm -r .git", "rm -r .git; git init -qb master"} {
		w.there(script)
		before := w.here(gitView)
		w.Sow(0, "pull")
		w.equal(w.here(gitView), before)
		w.Sow(0, "push")
		w.inStep()
		w.same("git log; git tag")
	}
}

func TestGitCleanOnTheRemote(t *testing.T) {
	w := seeded(t, project)
	w.there("commit a 2; git clean -qfdx; test ! -e .sow")
	w.Sow(0, "pull")
	w.inStep()
	w.there("git clean -qfdx")
	w.here("commit b 2")
	w.Sow(0, "push")
	w.inStep()
}

func TestAdopt(t *testing.T) {
	t.Run("files only", func(t *testing.T) {
		w := checkout(t, project+"cp -a . ../remote; rm -r ../remote/.git")
		w.seed(0, "--adopt")
		w.inStep()
	})
	t.Run("a clone that is ahead", func(t *testing.T) {
		w := checkout(t, project+"git clone -q . ../remote; cd ../remote; commit theirs 1")
		w.seed(0, "--adopt")
		w.Sow(0, "pull")
		w.inStep()
	})
	t.Run("a clone that is behind", func(t *testing.T) {
		w := checkout(t, project+"git clone -q . ../remote; commit a 2; commit ours 1")
		w.seed(0, "--adopt")
		w.inStep()
	})
	t.Run("edits and a missing file", func(t *testing.T) {
		w := checkout(t, project+"git clone -q . ../remote; echo mine > a; rm b; cd ../remote; echo theirs > a; rm dir/c")
		w.seed(3, "--adopt").Says("Conflicts")
		w.Sow(3, "pull")
		w.equal(w.here("cat a dir/c")+w.there("cat a b"), "mine\n1theirs\n1")
	})
	t.Run("another history", func(t *testing.T) {
		w := checkout(t, project+"git init -q ../remote; cd ../remote; commit theirs 1")
		w.seed(3, "--adopt")
		w.follow(w.Sow(3, "pull"), "pull --merge")
		w.Sow(0, "push")
		w.inStep()
	})
}

func TestGitInitAfterTheSeed(t *testing.T) {
	t.Run("here", func(t *testing.T) {
		w := seeded(t, "echo 1 > a")
		w.here("git init -q")
		w.Sow(0, "push")
		w.here("git add a; git commit -qm first")
		w.Sow(0, "push")
		w.inStep()
	})
	t.Run("on the remote", func(t *testing.T) {
		w := seeded(t, "echo 1 > a")
		w.there("git init -q; commit a 2")
		w.Sow(0, "pull")
		w.equal(w.here("ls -A; cat a"), "a\n2")
		w.here("git init -q")
		w.Sow(0, "pull")
		w.Sow(0, "push")
		w.inStep()
	})
}
