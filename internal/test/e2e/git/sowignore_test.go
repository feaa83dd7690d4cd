package git_test

import "testing"

func TestWhatASowIgnoreHidStaysHomeWhenGitTakesItAway(t *testing.T) {
	const tracked = project + "commit dir/private DUMMY; "
	for name, c := range map[string]struct{ setup, takeAway string }{
		"stashed":             {"echo private > .sowignore", "git stash -qu"},
		"stashed below":       {"echo /private > dir/.sowignore", "git stash -qu"},
		"hidden and stashed":  {"printf 'private\\n.sowignore\\n' > .sowignore", "git stash -qu"},
		"line stashed":        {"commit .sowignore '*.psd'; echo private >> .sowignore", "git stash -q"},
		"not on the branch":   {"git branch old; commit .sowignore private", "git switch -q old"},
		"older on the branch": {"commit .sowignore '*.psd'; git branch old; commit .sowignore private", "git switch -q old"},
		"sow.toml stashed":    {`echo 'exclude = ["private"]' > sow.toml`, "git stash -qu"},
		"sow.toml older":      {`commit sow.toml '# none'; git branch old; commit sow.toml 'exclude = ["private"]'`, "git switch -q old"},
		"deleted":             {"echo private > .sowignore", "rm .sowignore"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, tracked+c.setup)
			w.here(c.takeAway + "; echo 2 > a")
			w.Sow(0, "push", "--switch", "--yes").Says("stays here: dir/private")
			pushed := w.Sow(0, "push")
			w.Sow(0, "status", "--why", "dir/private").Says("no longer has")
			w.equal(w.there("cat a; ls dir"), "2\nc")
			w.leaksNothing()

			w.Sow(0, "push", "--yes", "--dry-run")
			w.here("echo '*.log' >> .sowignore")
			w.Sow(0, "push")
			w.leaksNothing()

			w.follow(pushed, "sow push")
			w.equal(w.there("cat dir/private"), "DUMMY")
		})
	}
}

func TestASowIgnoreThatIsBackOrEditedAppliesAsItIs(t *testing.T) {
	w := seeded(t, project+"printf 'a\\nb\\n' > .sowignore")
	w.here("git stash -qu")
	w.Sow(0, "push").Says("stays here: a and 1 more")
	w.here("git stash pop -q")
	w.Sow(0, "push")
	w.Sow(0, "status", "--why", "a").Says(".sowignore:1")
	w.here("echo b > .sowignore")
	w.Sow(0, "push")
	w.equal(w.there("ls"), "a\ndir")
}

func TestAWorkspaceStaysHomeWhenGitTakesAwayItsAccess(t *testing.T) {
	w := seeded(t, project+`echo 'access = "none"' > sow.toml`)
	w.here("git stash -qu")
	w.Sow(0, "push").Says("sow.toml is gone")
	w.equal(w.there("ls; git ls-files"), "")
	w.Sow(0, "push", "--yes")
	w.equal(w.there("ls"), "a\nb\ndir")
}

func TestOutsideACheckoutADeletedSowIgnoreHidesNothing(t *testing.T) {
	w := seeded(t, "echo 1 > a; echo a > .sowignore")
	w.here("rm .sowignore")
	w.Sow(0, "push")
	w.equal(w.there("ls"), "a")
}

func TestALineThatHidNothingEndsWithTheNextPush(t *testing.T) {
	w := seeded(t, project+"commit .sowignore '*.csv'")
	w.here("commit .sowignore 'data/*.csv'")
	w.Sow(0, "push")
	w.here("echo 1 > fixture.csv")
	w.Sow(0, "push")
	w.equal(w.there("cat fixture.csv"), "1")
}

func TestALostLineKeepsNothingFromComingHome(t *testing.T) {
	w := seeded(t, project+"echo '*.csv' > .sowignore; echo DUMMY > private.csv")
	w.there("rm .sowignore; echo 1 > fixture.csv")
	w.Sow(3, "pull")
	w.Sow(0, "resolve", "--remote", ".sowignore")
	w.Sow(0, "pull")
	w.equal(w.here("cat fixture.csv"), "1")
	w.Sow(0, "push").Says("stays here")
	w.leaksNothing()
}

func TestAnotherProjectAtThePathInheritsNoPatterns(t *testing.T) {
	w := seeded(t, project+"commit .sowignore dir")
	if w.here("stat -c %W . 2>/dev/null || echo 1") == "0" {
		t.Skip("this disk keeps no times of birth")
	}
	w.Sow(0, "link", "forget")
	w.here(`mv "$PWD" "$PWD.old"; git clone -q "$PWD.old" "$PWD"; cd "$PWD"; git rm -q .sowignore; git commit -qm open`)
	w.Sow(0, "seed", ".", w.Remote.Root+"-second")
	w.here("test -f '" + w.Remote.Root + "-second/dir/c'")
}
