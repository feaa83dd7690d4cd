package gitsync

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
)

// Refs in a reftable are in no file that sow reads, so git is asked for them.

func usesReftable(at gitcmd.Repo) bool { return exists(filepath.Join(at.CommonDir, "reftable")) }

// askRefs runs a command that only reads refs. What it cannot read counts as absent.
func askRefs(ctx context.Context, at gitcmd.Repo, input string, args ...string) []string {
	return (&repo{task: newTask(ctx), Repo: at, env: pointAt(at)}).lines(input, args...)
}

// listedRefs calls add for each branch, tag and remote-tracking ref.
func listedRefs(ctx context.Context, at gitcmd.Repo, add func(name, target string)) {
	for _, line := range askRefs(ctx, at, "", "for-each-ref", "--format=%(objectname) %(refname)", headsPrefix, tagsPrefix, remotesPrefix) {
		target, name, _ := strings.Cut(line, " ")
		add(name, target)
	}
}

// listedOperation finds an unfinished command whose marker is a ref.
func listedOperation(ctx context.Context, at gitcmd.Repo) Operation {
	asked := []Operation{cherryPicking, reverting}
	markers := transform(asked, func(op Operation) string { return operations[op].marker })
	for i, answer := range askRefs(ctx, at, each("", markers, "\n"), "cat-file", "--batch-check=%(objectname)") {
		if validID(answer) && i < len(asked) {
			return asked[i]
		}
	}
	return 0
}
