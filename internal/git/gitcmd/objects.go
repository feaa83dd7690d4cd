package gitcmd

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Blob is a file or a symlink in a commit.
type Blob struct {
	ID                  string
	Executable, Symlink bool
}

// Objects reads a repository's objects as git stores them, with no filter. One git serves all its calls,
// from the first until the context ends, and a new one follows a failure. It is safe for concurrent use.
type Objects struct {
	ctx  context.Context
	repo Repo
	env  []string

	mu sync.Mutex
	// stop ends git. It is nil unless that runs.
	stop func()
	in   io.Writer
	out  *bufio.Reader
	// trees has the directories that were listed, by their name for git.
	trees map[string]map[string]Blob
}

// Object is one that is being read. Its content is valid until the function that was given it returns.
type Object struct {
	ID, Kind string
	Size     int64
	Content  io.Reader
}

// ErrNoObject reports an object that the repository lacks, as a partial clone may.
var ErrNoObject = errors.New("git has no such object")

// Objects returns the reader for r. It costs nothing until it is asked. env is added to git's environment.
func (r Repo) Objects(ctx context.Context, env ...string) *Objects {
	return &Objects{ctx: ctx, repo: r, env: env, trees: map[string]map[string]Blob{}}
}

// Find returns what a commit holds at a path from the repository's top. ok is false
// if that is no file or symlink, or if there is no such commit.
func (o *Objects) Find(commit, file string) (blob Blob, ok bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	dir, name := path.Split(file)
	tree := commit + ":" + dir
	blobs, listed := o.trees[tree]
	if !listed {
		err := o.read([]string{tree}, func(_ int, object Object) error {
			if object.Kind != "tree" {
				return nil
			}
			content, err := io.ReadAll(object.Content)
			blobs = parseTree(content, hex.DecodedLen(len(object.ID)))
			return err
		})
		if err != nil && !errors.Is(err, ErrNoObject) {
			return Blob{}, false, err
		}
		o.trees[tree] = blobs
	}
	blob, ok = blobs[name]
	return blob, ok, nil
}

// Copy writes the content of an object to w, and returns its size. name is an id, or any other name that git has for one.
func (o *Objects) Copy(w io.Writer, name string) (size int64, err error) {
	err = o.Each([]string{name}, func(_ int, object Object) error {
		size, err = io.Copy(w, object.Content)
		return err
	})
	return size, err
}

// Each calls use for each of the named objects in turn, with its position, until that fails.
// It passes over one that git lacks, and returns [ErrNoObject] in the end.
func (o *Objects) Each(names []string, use func(i int, object Object) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.read(names, use)
}

func (o *Objects) read(names []string, use func(int, Object) error) (lacking error) {
	if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "\n") }) {
		return ErrNoObject // a question is one line
	}
	// Git gets several questions together, so that it works on while their answers are used. They must fit in any pipe.
	const atOnce = 48
	for i := range names {
		var err error
		if i%atOnce == 0 {
			err = o.ask(names[i:min(i+atOnce, len(names))])
		}
		if err == nil {
			err = o.next(func(object Object) error { return use(i, object) })
		}
		if errors.Is(err, ErrNoObject) {
			lacking = err
		} else if err != nil {
			o.end()
			return fmt.Errorf("git cat-file: %w", err)
		}
	}
	return lacking
}

func (o *Objects) start() error {
	ctx, stop := context.WithCancel(o.ctx)
	o.stop = stop
	// Git holds a blob below the threshold in memory, and streams any other.
	cmd := Command(ctx, o.repo.Top, "-c", "core.bigFileThreshold=8m", "-c", "core.packedGitWindowSize=16m",
		"-c", "core.packedGitLimit=64m", "cat-file", "--batch")
	cmd.Env = slices.Concat(cmd.Env, o.env, []string{"GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL="})
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := start(cmd); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = cmd.Wait() })
	o.in, o.out = in, bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (o *Objects) end() {
	o.stop()
	o.stop = nil
}

func (o *Objects) ask(names []string) error {
	if o.stop == nil {
		if err := o.start(); err != nil {
			return err
		}
	}
	_, err := io.WriteString(o.in, strings.Join(names, "\n")+"\n")
	return err
}

// next gives one answer to use, and reads past it.
func (o *Objects) next(use func(Object) error) error {
	line, err := o.out.ReadString('\n')
	if err != nil {
		return err
	}
	if strings.HasSuffix(line, " missing\n") || strings.HasSuffix(line, " submodule\n") {
		return ErrNoObject
	}
	var object Object
	if _, err := fmt.Sscan(line, &object.ID, &object.Kind, &object.Size); err != nil {
		return err
	}
	content := io.LimitedReader{R: o.out, N: object.Size}
	object.Content = &content
	if err := use(object); err != nil {
		return err
	}
	_, err = o.out.Discard(int(content.N) + len("\n"))
	return err
}

// parseTree returns the files and symlinks of a tree object. Each entry is an octal mode, a space, a name, a NUL and an id.
func parseTree(data []byte, idSize int) map[string]Blob {
	const kindBits, file, symlink, executable = 0o170000, 0o100000, 0o120000, 0o100
	blobs := map[string]Blob{}
	for {
		head, rest, ok := bytes.Cut(data, []byte{0})
		if !ok || len(rest) < idSize {
			return blobs
		}
		octal, name, _ := strings.Cut(string(head), " ")
		mode, _ := strconv.ParseUint(octal, 8, 32)
		if kind := mode & kindBits; kind == file || kind == symlink {
			blobs[name] = Blob{ID: hex.EncodeToString(rest[:idSize]), Executable: mode&executable != 0, Symlink: kind == symlink}
		}
		data = rest[idSize:]
	}
}
