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
	"strconv"
	"strings"
	"sync"
)

// Blob is a file or a symlink in a commit.
type Blob struct {
	ID                  string
	Executable, Symlink bool
}

// Objects reads a repository's files as git stores them, with no filter. One git serves all its
// calls, from the first until the context ends. It is safe for concurrent use.
type Objects struct {
	ctx  context.Context
	repo Repo

	mu sync.Mutex
	in io.Writer
	// out is nil until git runs.
	out *bufio.Reader
	// broken is why git's answers can no longer be followed.
	broken error
	// trees has the directories that were listed, by their name for git.
	trees map[string]map[string]Blob
}

// ErrNoObject reports an object that the repository lacks, as a partial clone may.
var ErrNoObject = errors.New("git has no such object")

// Objects returns the reader for r. It costs nothing until it is asked.
func (r Repo) Objects(ctx context.Context) *Objects {
	return &Objects{ctx: ctx, repo: r, trees: map[string]map[string]Blob{}}
}

// Find returns what a commit holds at a path from the repository's top. ok is false
// if that is no file or symlink, or if there is no such commit.
func (o *Objects) Find(commit, file string) (blob Blob, ok bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	dir, name := path.Split(file)
	tree := commit + ":" + dir
	if _, listed := o.trees[tree]; !listed {
		var content bytes.Buffer
		h, err := o.read(tree, &content)
		if err != nil && !errors.Is(err, ErrNoObject) {
			return Blob{}, false, err
		}
		o.trees[tree] = nil
		if h.kind == "tree" {
			o.trees[tree] = parseTree(content.Bytes(), hex.DecodedLen(len(h.id)))
		}
	}
	blob, ok = o.trees[tree][name]
	return blob, ok, nil
}

// Copy writes the content of an object to w, and returns its size. name is an id, or any other name that git has for one.
func (o *Objects) Copy(w io.Writer, name string) (int64, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h, err := o.read(name, w)
	return h.size, err
}

// header is what git says ahead of an object's content.
type header struct {
	id, kind string
	size     int64
}

func (o *Objects) read(name string, w io.Writer) (h header, err error) {
	if strings.Contains(name, "\n") {
		return h, ErrNoObject // a question is one line
	}
	if o.out == nil && o.broken == nil {
		o.broken = o.start()
	}
	if o.broken != nil {
		return h, o.broken
	}
	h, err = o.ask(name, w)
	if err != nil && !errors.Is(err, ErrNoObject) {
		o.broken = fmt.Errorf("git cat-file: %w", err)
		return h, o.broken
	}
	return h, err
}

func (o *Objects) start() error {
	cmd := Command(o.ctx, o.repo.Top, "cat-file", "--batch")
	cmd.Env = append(cmd.Env, "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	context.AfterFunc(o.ctx, func() { _ = cmd.Wait() })
	o.in, o.out = in, bufio.NewReader(out)
	return nil
}

func (o *Objects) ask(name string, w io.Writer) (h header, err error) {
	if _, err := io.WriteString(o.in, name+"\n"); err != nil {
		return h, err
	}
	line, err := o.out.ReadString('\n')
	if err != nil {
		return h, err
	}
	if strings.HasSuffix(line, " missing\n") || strings.HasSuffix(line, " submodule\n") {
		return h, ErrNoObject
	}
	if _, err := fmt.Sscan(line, &h.id, &h.kind, &h.size); err != nil {
		return h, err
	}
	if _, err := io.CopyN(w, o.out, h.size); err != nil {
		return h, err
	}
	_, err = o.out.Discard(len("\n"))
	return h, err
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
