package fault

import (
	"slices"
	"strings"
)

// linkCommands are those that work on one link.
var linkCommands = []string{"diff", "exec", "log", "pull", "push", "read", "reset", "resolve", "restore", "status", "undo", "write"}

// ForLink returns a next step whose commands name a link, as they must in a workspace that has several.
func ForLink(next, name string) string {
	parts := strings.Split(next, "`")
	for i := 1; i < len(parts); i += 2 {
		words := strings.Split(parts[i], " ")
		named := slices.Contains(words, "--target") || slices.Contains(words, "--all-targets")
		if len(words) > 1 && words[0] == "sow" && slices.Contains(linkCommands, words[1]) && !named {
			parts[i] = strings.Join(slices.Insert(words, 2, "--target", name), " ")
		}
	}
	return strings.Join(parts, "`")
}
