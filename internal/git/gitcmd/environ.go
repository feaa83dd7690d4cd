package gitcmd

import (
	"slices"
	"strings"
)

// WithoutRepository takes out of an environment the variables that tie git to one
// repository. Git sets them for its hooks, from which sow may be run.
func WithoutRepository(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(dropped, name)
	})
}
