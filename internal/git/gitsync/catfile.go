package gitsync

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

// atOnce is how many questions git gets together, so that it works on while their answers are used. They must fit in any pipe.
const atOnce = 48

// catFile reads a repository's objects. Its git starts at the first read, and again after a failure.
// It serves one goroutine, and must be closed.
type catFile struct {
	ctx  context.Context
	repo *repo
	// cmd is nil unless git runs.
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func (r *repo) catFile(ctx context.Context) *catFile { return &catFile{ctx: ctx, repo: r} }

// ask starts git if need be, and sends it a few questions.
func (c *catFile) ask(ids []string) error {
	if c.cmd == nil {
		if err := c.start(); err != nil {
			return err
		}
	}
	_, err := io.WriteString(c.in, each("", ids, "\n"))
	return err
}

func (c *catFile) start() error {
	// Git holds a blob below the threshold in memory, and streams any other.
	cmd := c.repo.command(c.ctx, "-c", "core.bigFileThreshold=8m", "-c", "core.packedGitWindowSize=16m", "-c", "core.packedGitLimit=64m",
		"cat-file", "--batch=%(objectsize)")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd, c.in, c.out = cmd, in, bufio.NewReaderSize(out, 64<<10)
	return nil
}

// read calls use for each object in turn, with its position, size and content.
func (c *catFile) read(ids []string, use func(i int, size int64, content io.Reader) error) (err error) {
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	for i, id := range ids {
		if i%atOnce == 0 {
			if err := c.ask(ids[i:min(i+atOnce, len(ids))]); err != nil {
				return err
			}
		}
		var size int64
		if _, err := fmt.Fscanln(c.out, &size); err != nil {
			return fmt.Errorf("git has no object %s: %w", id, err)
		}
		content := io.LimitedReader{R: c.out, N: size}
		if err := use(i, size, &content); err != nil {
			return err
		}
		if _, err := c.out.Discard(int(content.N) + len("\n")); err != nil {
			return err
		}
	}
	return nil
}

func (c *catFile) close() {
	if c.cmd != nil {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait()
		c.cmd = nil
	}
}
