package manifest_test

import (
	"fmt"

	"github.com/sow/sow/manifest"
)

// write returns tree with a file written at path.
func write(tree *manifest.Node, path, content string) *manifest.Node {
	file := manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum([]byte(content))}
	return manifest.Apply(tree, []manifest.Change{{Path: path, New: file}})
}

func ExampleDiff() {
	base := write(manifest.Empty(), "README", "hello")
	for _, c := range manifest.Diff(base, write(base, "src/main.go", "package main")) {
		fmt.Println(c.Path, c.Old.Kind, "->", c.New.Kind)
	}
	// Output:
	// src absent -> directory
	// src/main.go absent -> file
}

func ExamplePlan() {
	base := write(manifest.Empty(), "README", "hello")
	remote := write(write(base, "README", "hello there"), "NOTES", "new")
	local := write(base, "README", "hello here")
	for _, step := range manifest.Plan(manifest.Diff(base, remote), local) {
		fmt.Println(step.Path, "conflicts:", step.Action == manifest.Clash)
	}
	// Output:
	// NOTES conflicts: false
	// README conflicts: true
}

func ExampleAppendDiff() {
	base := write(manifest.Empty(), "old/data", "content")
	moved := write(manifest.Empty(), "new/data", "content")
	diff := manifest.AppendDiff(nil, base, moved)

	rebuilt, err := manifest.ApplyDiff(base, diff)
	fmt.Println(len(diff), "bytes;", "same tree:", err == nil && rebuilt.Hash == moved.Hash)
	// Output: 13 bytes; same tree: true
}
