package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/trees"
)

// An edit changes one tree of a pair. Each tool's pair gets the same series, and
// no edit repeats content, which a tool with a store would not have to send.
type edit func(p *pair, tree string) error

func (p *pair) edit(ctx context.Context, change edit, tree string) error {
	p.edits++
	if err := change(p, tree); err != nil || tree != p.remote {
		return err
	}
	return p.handOver(ctx, tree)
}

func noChange(*pair, string) error { return nil }

// seeded is an edit that differs from run to run only by its seed.
func seeded(change func(tree string, seed uint64) error) edit {
	return func(p *pair, tree string) error { return change(tree, p.edits) }
}

// updateLinux moves to the newer release. From a pair's second update on, the
// changed files end in one more newline each time, to be new again.
func updateLinux(p *pair, tree string) error {
	corpusDir := p.corpusDir
	p.revert = func() error { return corpus.SwitchRelease(corpusDir, "before", p.local) }
	if err := corpus.SwitchRelease(corpusDir, "after", tree); err != nil {
		return err
	}
	changed, err := trees.Files(filepath.Join(corpusDir, "after"))
	if err != nil {
		return err
	}
	p.updates++
	if err := touch(tree, changed); err != nil {
		return err
	}
	return appendToAll(tree, changed, bytes.Repeat([]byte("\n"), int(p.updates-1)))
}

// renaming moves a directory of the tree.
func renaming(dir string) edit {
	return func(p *pair, tree string) error {
		p.revert = func() error { return os.Rename(p.local+"/"+dir+"-moved", p.local+"/"+dir) }
		return os.Rename(tree+"/"+dir, tree+"/"+dir+"-moved")
	}
}

func removeDrivers(p *pair, tree string) error {
	source := p.source
	p.revert = func() error { return trees.Copy(source+"/drivers/net", p.local+"/drivers/net") }
	return trees.Remove(tree + "/drivers/net")
}

func touchAll(_ *pair, tree string) error {
	files, err := trees.Files(tree)
	if err != nil {
		return err
	}
	return touch(tree, files)
}

func touch(tree string, files []string) error {
	now := time.Now()
	for _, file := range files {
		if err := os.Chtimes(filepath.Join(tree, file), now, now); err != nil {
			return err
		}
	}
	return nil
}

const spreadEdits = 100

// editSpread adds a line to one file in each of spreadEdits directories.
func editSpread(p *pair, tree string) error {
	files, err := spread(tree)
	if err != nil {
		return err
	}
	return appendToAll(tree, files, p.editedLine())
}

func (p *pair) editedLine() []byte { return fmt.Appendf(nil, "/* edit %d */\n", p.edits) }

// spread picks files from all over a tree, each from a different directory. It
// avoids dot files, which sow may hold back on a pull.
func spread(tree string) ([]string, error) {
	files, err := trees.Files(tree)
	var firsts []string
	seen := map[string]bool{}
	for _, file := range files {
		if dir := filepath.Dir(file); !seen[dir] && !strings.Contains("/"+file, "/.") {
			seen[dir] = true
			firsts = append(firsts, file)
		}
	}
	picked := make([]string, min(spreadEdits, len(firsts)))
	for i := range picked {
		picked[i] = firsts[i*len(firsts)/len(picked)]
	}
	return picked, err
}

func appendToAll(tree string, files []string, data []byte) error {
	for _, file := range files {
		if err := corpus.Append(filepath.Join(tree, file), data); err != nil {
			return err
		}
	}
	return nil
}
