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
