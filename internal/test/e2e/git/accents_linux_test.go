package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/macdisk"
)

// Each script and flag here writes ` for the accent that is a character of its own.
func decomposed(text string) string { return strings.ReplaceAll(text, "`", "\u0301") }

// onAMac returns a checkout on a disk that answers to any spelling of a name.
func onAMac(t *testing.T, script string) world {
	w := checkout(t, "git init -qb main; git config core.precomposeUnicode true; git config core.ignoreCase true\n"+decomposed(script))
	behind := w.Local
	w.Local.Root = filepath.Join(w.Dir, "mac")
	e2e.Must(t, os.Mkdir(w.Local.Root, 0o755))
	macdisk.Mount(t, behind.Root, w.Local.Root)
	return w
}

func TestAccentsTravelAsGitSpellsThem(t *testing.T) {
	w := onAMac(t, "commit café 1; commit été/thé 1; commit as-ite` 1; mv café cafe`; mv été/thé été/the`; mv été e`te`")
	w.here(decomposed("echo 1 | tee ne`w e`te`/prive` > e`te`/cle`"))
	w.seed(0, "--exclude", decomposed("e`te`/prive`"), "--exclude", decomposed("été/cle`"))
	const status = "git -c core.quotePath=off status --porcelain -uall"
	w.equal(w.there(status), "?? néw")
	w.settled()

	w.here(decomposed("echo 2 > e`te`/the`"))
	w.Sow(0, "push")
	w.equal(w.there(status), " M été/thé\n?? néw")

	w.there(decomposed("echo 3 > café; rm néw; echo 3 > made-there`; git commit -qam edits"))
	w.Sow(3, "pull").Says("threw away", "néw")
	w.same("git rev-parse HEAD")
	w.Sow(0, "resolve", "--remote", "néw")
	w.equal(w.here(decomposed("cat cafe` made-there`; test ! -e ne`w")), "3\n3")
	w.settled()
	w.Sow(0, "undo")
	w.Sow(0, "undo")
	w.equal(w.here(decomposed("cat cafe` ne`w")), "1\n1")
}

func TestTwoSpellingsStayApartWhereTheDiskTellsThemApart(t *testing.T) {
	w := seeded(t, decomposed("git init -qb main; git config core.precomposeUnicode true; commit café 1; ln café cafe`; echo 2 > ne`w"))
	w.Remote.Is(w.Local.Files())
}
