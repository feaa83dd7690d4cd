package gitcmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
)

// hookless lists the subcommands that never run a hook, so that they need not wait for the settings.
var hookless = []string{
	"cat-file", "check-attr", "commit-tree", "config", "count-objects", "diff-index", "diff-tree", "for-each-ref",
	"hash-object", "index-pack", "log", "ls-files", "ls-tree", "merge-base", "merge-file", "pack-objects",
	"rev-list", "rev-parse", "version",
}

// withoutHooks returns the variables that turn off the hooks which git's settings define for a command in dir.
// From 2.54 git runs those whatever core.hooksPath says, and in that release only its name turns one off.
// Variables carry any name, where -c would end it at an equals sign.
func withoutHooks(ctx context.Context, dir string, args []string) []string {
	if slices.Contains(hookless, subcommand(args)) {
		return nil
	}
	repo, ok := Find(dir)
	if !ok {
		repo = Repo{Top: dir}
	}
	config, _ := repo.Config(ctx) // settings that git cannot read fail the command too
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	var env []string
	for name := range config.Named("hook", "event") {
		env = append(env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=hook.%s.enabled", count, name),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=false", count),
			fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1))
		count++
	}
	return env
}
