package gitsync

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// MaxContent is the size of the largest version whose content [Objects] holds in memory.
const MaxContent = 16 << 20

// Objects reads versions in the form that working files have, with one git for each repository.
// It is for one goroutine. After a failure it finds nothing, and Err says why.
type Objects struct {
	ctx  context.Context
	cats map[*repo]*catFile
	err  error
}

// NewObjects returns a reader, which must be closed.
func NewObjects(ctx context.Context) *Objects {
	return &Objects{ctx: ctx, cats: map[*repo]*catFile{}}
}

// Close ends the git processes.
func (o *Objects) Close() {
	for _, cat := range o.cats {
		cat.close()
	}
}

// Err returns the first failure.
func (o *Objects) Err() error { return o.err }

// File is a version as a working file.
type File struct {
	manifest.Entry
	// Content is nil for a file over [MaxContent], and for anything but a file.
	Content []byte
}

// Read returns v with git's own line endings.
func (o *Objects) Read(v Version) File {
	var file File
	if v.Absent() || o.err != nil {
		return file
	}
	if o.cats[v.repo] == nil {
		o.cats[v.repo] = v.repo.catFile(o.ctx)
	}
	o.err = o.cats[v.repo].read([]string{v.id}, func(_ int, size int64, from io.Reader) (err error) {
		if size > MaxContent {
			file.Kind, file.Exec = manifest.File, v.mode == modeExecutable
			file.Size, file.Hash, err = rootfs.CopySum(io.Discard, from, 256<<10)
			return err
		}
		content, err := io.ReadAll(from)
		switch {
		case v.Symlink():
			file.Entry = manifest.Entry{Kind: manifest.Symlink, Target: string(content)}
		case v.labels != nil:
			file = NewFile([]byte(strings.NewReplacer(v.labels...).Replace(string(content))), v.mode == modeExecutable)
		default:
			file = NewFile(content, v.mode == modeExecutable)
		}
		return err
	})
	return file
}

// NewFile returns the file that has content.
func NewFile(content []byte, executable bool) File {
	entry := manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum(content), Exec: executable}
	if content == nil {
		content = []byte{}
	}
	return File{entry, content}
}

// Is reports whether a working file is f, as it is or as a checkout that ends its lines with CRLF. A directory counts as no file.
func (f File) Is(working manifest.Entry) bool {
	if working.Kind == manifest.Dir {
		working = manifest.Entry{}
	}
	return f.As(working).Same(working)
}

var lf, crlf = []byte("\n"), []byte("\r\n")

// As returns f with CRLF, if a working file is large enough to be that checkout of it.
func (f File) As(working manifest.Entry) File {
	if f.Content == nil || working.Size <= f.Size || bytes.Contains(f.Content, crlf) {
		return f
	}
	return NewFile(bytes.ReplaceAll(f.Content, lf, crlf), f.Exec)
}

// EndingLinesLike returns a working file's text with the line endings that git keeps for it, as blob shows them.
func EndingLinesLike(working, blob []byte) []byte {
	if bytes.Contains(blob, crlf) {
		return working
	}
	return bytes.ReplaceAll(working, crlf, lf)
}

// CheckedOut returns v as git would write it at path, apart from filters: with the line endings and the encoding that path gets.
func (o *Objects) CheckedOut(path string, v Version) File {
	file := o.Read(v)
	if file.Content == nil || o.err != nil {
		return file
	}
	id := v.id
	var err error
	if v.labels != nil {
		id, err = v.repo.text(o.ctx, string(file.Content), "hash-object", "-w", "--no-filters", "--stdin")
	}
	var out bytes.Buffer
	inRepo := strings.TrimPrefix(strings.TrimPrefix(path, v.dir), "/")
	o.err = cmp.Or(err, v.repo.stream(o.ctx, nil, &out, "cat-file", "--filters", "--path="+inRepo, id))
	return NewFile(out.Bytes(), file.Exec)
}
