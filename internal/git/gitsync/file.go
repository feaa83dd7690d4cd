package gitsync

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// MaxContent is the size of the largest version whose content a [File] holds.
const MaxContent = 16 << 20

// File is a version as a working file.
type File struct {
	manifest.Entry
	// Content is nil for a file over [MaxContent], and for anything but a file.
	Content []byte
}

// NewFile returns the file that has content.
func NewFile(content []byte, executable bool) File {
	entry := manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum(content), Exec: executable}
	if content == nil {
		content = []byte{}
	}
	return File{entry, content}
}

// load returns the blob as a regular file.
func (v Version) load() (file File, err error) {
	err = v.read(func(object gitcmd.Object) (err error) {
		if object.Size > MaxContent {
			file.Entry = manifest.Entry{Kind: manifest.File, Size: object.Size, Exec: v.mode == modeExecutable}
			file.Hash, err = copyHashing(io.Discard, object.Content, object.Size)
			return err
		}
		content, err := io.ReadAll(object.Content)
		file = NewFile(content, v.mode == modeExecutable)
		return err
	})
	return file, err
}

// Read returns v with git's own line endings. After a failure it finds nothing, and the Err of v's [Comparison] says why.
func (v Version) Read() File {
	if v.Absent() || v.repo.failed() {
		return File{}
	}
	file, err := v.load()
	switch {
	case err != nil:
		v.repo.fail(err)
		return File{}
	case file.Content == nil:
	case v.Symlink():
		return File{Entry: manifest.Entry{Kind: manifest.Symlink, Target: string(file.Content)}}
	case v.labels != nil:
		return NewFile([]byte(strings.NewReplacer(v.labels...).Replace(string(file.Content))), file.Exec)
	}
	return file
}

// CheckedOut is Read as git would write v, apart from filters: with the line endings and the encoding that its path gets.
func (v Version) CheckedOut() File {
	file := v.Read()
	if file.Content == nil || v.verbatim {
		return file
	}
	if v.labels != nil {
		v.id = v.repo.storeBlob(file.Content)
	}
	var out bytes.Buffer
	v.repo.fail(v.checkOut(&out))
	return NewFile(out.Bytes(), file.Exec)
}

func (v Version) checkOut(w io.Writer) error {
	return v.repo.stream(v.repo.ctx, nil, w, "cat-file", "--filters", "--path="+v.path, v.id)
}

func (r *repo) storeBlob(content []byte) string {
	return r.text(string(content), "hash-object", "-w", "--no-filters", "--stdin")
}

// verbatimPaths returns those of paths at which a checkout converts nothing. That spares each a git of its own.
func (r *repo) verbatimPaths(paths []string) set {
	verbatim := set{}
	if !slices.Contains([]string{"", "false", "input"}, r.config["core.autocrlf"]) || strings.EqualFold(r.config["core.eol"], "crlf") {
		return verbatim
	}
	for i, values := range slices.Collect(slices.Chunk(r.attributes(paths, "eol", "ident", "working-tree-encoding"), 3)) {
		verbatim[paths[i]] = values[0] != "crlf" && values[1] == "unspecified" && values[2] == "unspecified"
	}
	return verbatim
}

// attributes is [gitcmd.Repo.Attributes], for the task.
func (r *repo) attributes(paths []string, args ...string) (values []string) {
	r.do(func() (err error) {
		values, err = r.Attributes(r.ctx, paths, args...)
		return err
	})
	return values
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
