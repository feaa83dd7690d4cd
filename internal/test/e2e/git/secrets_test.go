package git_test

import (
	"testing"

	"github.com/sow/sow/internal/test/testenv"
)

// encrypted seeds a checkout in which git-crypt has creds.yml and vault/a.
func encrypted(t *testing.T) world {
	t.Helper()
	testenv.Need(t, "git-crypt")
	return seeded(t, `git init -qb main; git-crypt init; commit a 1
		printf '%s filter=git-crypt\n' /creds.yml 'vault/**' > .gitattributes
		mkdir vault; echo DUMMY | tee creds.yml vault/a; git add -A; git commit -qm secrets`)
}

func TestCopiesOfAnEncryptedFileStayHome(t *testing.T) {
	w := encrypted(t)
	w.here("for copy in creds.yml~ .creds.yml.swp creds.yml.bak; do cp creds.yml $copy; done; cp -r vault vault.old")
	w.Sow(0, "push")
	w.here("git add -A")
	w.Sow(0, "push").Says("although it is staged")
	w.leaksNothing()
}

func TestCopiesOfAFileThatTheFlagSendsStayHome(t *testing.T) {
	w := checkout(t, project+"echo DUMMY | tee config.yml config.yml.bak")
	w.seed(0, "--secret", "config.yml").Says("withheld: config.yml.bak")
	w.here("cp config.yml config.yml~; git add config.yml.bak")
	w.Sow(0, "push")
	w.equal(w.there("cat config.yml; rm config.yml"), "DUMMY")
	w.leaksNothing()

	// A pack of a workspace with several links has the secrets of none.
	w.Sow(0, "seed", ".", w.Dir+"/other", "--name", "other")
	w.equal(w.here("sow pack -o ../all.tar >&2; tar tf ../all.tar | grep -e config -e dir/c"), "dir/c")
}

func TestAFileThatLeavesItsFilterStaysEncrypted(t *testing.T) {
	for name, c := range map[string]struct{ leave, path string }{
		"file":       {"git mv creds.yml moved.yml", "moved.yml"},
		"directory":  {"git mv vault moved", "moved/a"},
		"attributes": {": > .gitattributes; git add .gitattributes", "creds.yml"},
		"large":      {"seq 400000 >> creds.yml; git commit -qam large; git mv creds.yml moved.yml", "moved.yml"},
		"among many": {"for i in $(seq 600); do echo $i > f$i; done; git add f*; git mv vault z", "z/a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := encrypted(t)
			w.here(c.leave + "; cp " + c.path + " " + c.path + "~")
			w.Sow(0, "push", "--yes")
			w.leaksNothing()
			w.Sow(0, "status", "--why", c.path).Says("git's index has it encrypted")

			w.here("git commit -qm left; echo 2 > a")
			w.Sow(0, "push")
			w.equal(w.there("git status --porcelain"), " M a")
			w.same("git rev-parse HEAD")
			w.leaksNothing()

			w.there("echo theirs > " + c.path)
			w.Sow(0, "pull")
			w.equal(w.here("head -1 "+c.path), "DUMMY")
			w.equal(w.here("sow seed . ../new --name new >&2; grep -rl DUMMY ../new || true"), "")
		})
	}
}

func TestCopiesOfADirectoryThatLeftItsFilterStayHome(t *testing.T) {
	for name, leave := range map[string]string{
		"moved":         "git mv vault Safe",
		"no attributes": "git mv vault Safe; : > .gitattributes; git add .gitattributes",
		"folded case":   "git mv vault Safe; git config core.ignoreCase true",
	} {
		t.Run(name, func(t *testing.T) {
			w := encrypted(t)
			w.here(leave + `; cp -r Safe Safe.bak; echo plain > Safe.bak/new
				mkdir -p .history/Safe; cp Safe/a .history/Safe/a_20270101120000`)
			w.Sow(0, "push", "--yes")
			w.here("git add Safe.bak")
			w.Sow(0, "push")
			w.leaksNothing()
			w.equal(w.there("ls Safe.bak"), "new")
		})
	}
}

func TestCiphertextThatNoFilterMadeIsAnOrdinaryFile(t *testing.T) {
	w := encrypted(t)
	w.here(`commit vars.yml '$ANSIBLE_VAULT;1.1'; echo edited >> vars.yml`)
	w.Sow(0, "push")
	w.same("cat vars.yml")
}

func TestEachWayToSettleAWithheldSecretWorks(t *testing.T) {
	inConflict := func(t *testing.T) world {
		w := seeded(t, "git init -qb main; commit .env A=; echo A=DUMMY > .env")
		w.there("echo A=theirs > .env")
		w.Sow(3, "pull").Says("--local|--remote|--merge")
		return w
	}
	for _, side := range []string{"--local", "--merge"} {
		t.Run(side, func(t *testing.T) {
			w := inConflict(t)
			resolved := w.Sow(0, "resolve", side, ".env").Says("a push leaves out your .env")
			w.Sow(0, "push")
			w.equal(w.there("cat .env"), "A=theirs")
			w.follow(resolved, "sow push")
			w.same("cat .env")
		})
	}
	t.Run("--remote", func(t *testing.T) {
		w := inConflict(t)
		w.Sow(0, "resolve", "--remote", ".env")
		w.equal(w.here("cat .env"), "A=theirs")
		w.Sow(0, "undo")
		w.equal(w.here("cat .env"), "A=DUMMY")
		w.leaksNothing()
	})
}

func TestTheRemotesDeletionOfAnEncryptedFileCanBeSettled(t *testing.T) {
	const committed = "git rm -qr creds.yml vault; git commit -qm gone"
	for name, c := range map[string]struct{ deletion, side, left string }{
		"taken":                  {"rm -r creds.yml vault", "--remote", "a"},
		"committed and taken":    {committed, "--remote", "a"},
		"turned down":            {"rm -r creds.yml vault", "--local", "a\ncreds.yml\nvault"},
		"committed, turned down": {committed, "--local", "a\ncreds.yml\nvault"},
	} {
		t.Run(name, func(t *testing.T) {
			w := encrypted(t)
			w.there(c.deletion)
			w.Sow(3, "pull").Says("creds.yml (deleted on the remote, encrypted here)", "sow resolve")
			w.Sow(3, "pull", "creds.yml").Says("sow resolve")
			w.equal(w.here("cat creds.yml vault/a; sow diff | grep DUMMY || true"), "DUMMY\nDUMMY")
			w.Sow(0, "resolve", c.side, "creds.yml", "vault")
			w.Sow(0, "pull")
			w.Sow(0, "push")
			w.equal(w.here("ls"), c.left)
			w.same("git rev-parse HEAD")
			w.leaksNothing()
		})
	}
}

func TestUndoBringsBackDeletedPlaintext(t *testing.T) {
	w := encrypted(t)
	w.here("echo edited >> creds.yml")
	w.there("rm creds.yml")
	w.Sow(3, "pull")
	w.Sow(0, "resolve", "--remote", "creds.yml")
	w.Sow(0, "undo")
	w.equal(w.here("cat creds.yml"), "DUMMY\nedited")
}
