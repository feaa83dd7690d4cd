package fault

import (
	"slices"
	"strings"
)

// linkCommands are those that work on one link.
var linkCommands = []string{"diff", "exec", "log", "pull", "push", "read", "reset", "resolve", "restore", "status", "undo", "write"}

// ForLink returns a next step whose commands name a link, as they must in a workspace that has several.
func ForLink(next, name string) string {
	return withFlag(next, "--target", name, func(args []string) bool {
		return !slices.Contains(args, "--target") && !slices.Contains(args, "--all-targets")
	})
}

// AtRoot returns a next step whose commands start at the workspace's root, as their paths do. root is one word of a shell.
func AtRoot(next, root string) string {
	return withFlag(next, "-C", root, func(args []string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	})
}

// withFlag adds a flag to those of a next step's link commands whose arguments need it.
func withFlag(next, flag, value string, needs func(args []string) bool) string {
	parts := strings.Split(next, "`")
	for i := 1; i < len(parts); i += 2 {
		words := strings.Split(parts[i], " ")
		if len(words) > 1 && words[0] == "sow" && slices.Contains(linkCommands, words[1]) && needs(words[2:]) {
			parts[i] = strings.Join(slices.Insert(words, 2, flag, value), " ")
		}
	}
	return strings.Join(parts, "`")
}
