package git_test

import (
	"fmt"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

func TestADryRunLeavesOutTheFilesOfDivergedCommits(t *testing.T) {
	for command, uncommitted := range map[string]string{"push": "[mine]", "pull": "[theirs]"} {
		t.Run(command, func(t *testing.T) {
			w := seeded(t, project)
			w.here("commit a 2; commit new/d 2; echo 2 > mine")
			w.there("commit b 2; echo 2 > theirs")
			changed := func(flags ...string) string {
				var paths []link.Path
				for _, c := range e2e.Result[link.Result](w.Sow(3, append([]string{command, "--json"}, flags...)...)).Changes {
					paths = append(paths, c.Path)
				}
				return fmt.Sprint(paths)
			}
			refs := w.here("git for-each-ref") + w.there("git for-each-ref")
			w.unchanged(func() { w.equal(changed("--dry-run"), uncommitted) })
			w.equal(w.here("git for-each-ref")+w.there("git for-each-ref"), refs)
			w.equal(changed(), uncommitted)
		})
	}
}
