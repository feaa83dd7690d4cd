// Package corpus builds the benchmark's inputs once and keeps them in a cache
// directory. Callers must not modify what it returns.
package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sow/sow/bench/trees"
)

// A Corpus is a named recipe for one tree.
type Corpus struct {
	Name string
	// Needs lists the programs that building it runs.
	Needs []string
	// build creates dir, which does not exist yet.
	build func(ctx context.Context, dir string) error
}

// A Cache is a directory of built corpora.
type Cache struct {
	Dir string
	// Building is told of each corpus that is about to be built.
	Building func(name string)
}

// Has reports whether c is built already.
func (cache Cache) Has(c *Corpus) bool {
	_, err := os.Stat(filepath.Join(cache.Dir, c.Name))
	return err == nil
}

// Get returns the directory of c, building it if need be. An interrupted build
// is never mistaken for a finished one.
func (cache Cache) Get(ctx context.Context, c *Corpus) (string, error) {
	dir := filepath.Join(cache.Dir, c.Name)
	if cache.Has(c) {
		return dir, nil
	}
	cache.Building(c.Name)
	if err := os.MkdirAll(cache.Dir, 0o755); err != nil {
		return "", err
	}
	partial := dir + ".partial"
	if err := trees.Remove(partial); err != nil {
		return "", err
	}
	if err := c.build(ctx, partial); err != nil {
		return "", fmt.Errorf("build corpus %s: %w", c.Name, err)
	}
	return dir, os.Rename(partial, dir)
}

// PlainGit is the environment in which the user's git configuration and global
// ignore file do not apply.
var PlainGit = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0=" + os.DevNull,
}

// shell runs a script in dir, with args as $1 and up, and returns its output.
func shell(ctx context.Context, dir, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-euc", script, "sh"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), PlainGit...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return string(out), err
}
