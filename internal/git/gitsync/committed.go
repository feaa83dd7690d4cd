package gitsync

import (
	"errors"
	"io"

	"github.com/sow/sow/internal/git/gitcmd"
)

// Committed is a change that the remote has committed or staged, whatever its working file holds.
type Committed struct {
	Path string
	// Before and After are the file's versions.
	Before, After Version
}

// Version is a file or symlink in git's objects, or its absence. It can be read until the context that gave it ends.
type Version struct {
	repo *repo
	// path is its place in the repository.
	path string
	entry
	// labels has pairs of strings to replace in the conflict markers that git wrote.
	labels []string
	// verbatim means that a checkout is known to convert nothing at path.
	verbatim bool
}

// Same reports whether v and o are one version.
func (v Version) Same(o Version) bool { return v.entry == o.entry }

// Absent reports that there is no content: nothing, a submodule, or an intent to add.
func (v Version) Absent() bool { return v.id == "" || v.mode == modeGitlink }

// Symlink reports that the content is a symlink's target.
func (v Version) Symlink() bool { return v.mode == modeSymlink }

// Content returns a version of at most limit bytes. An absent one is nil.
func (v Version) Content(limit int64) (content []byte, err error) {
	if v.Absent() {
		return nil, nil
	}
	err = v.read(func(object gitcmd.Object) (err error) {
		if object.Size > limit {
			return errors.New("the file is too large")
		}
		content, err = io.ReadAll(object.Content)
		return err
	})
	return content, err
}

func (v Version) read(use func(gitcmd.Object) error) error {
	return v.repo.objects.Each([]string{v.id}, func(_ int, object gitcmd.Object) error { return use(object) })
}

func (p pair) committed(changes []change) []Committed {
	return transform(changes, func(ch change) Committed {
		return Committed{p.inWorkspace(ch.path), p.version(ch.path, ch.from), p.version(ch.path, ch.to)}
	})
}

func (p pair) version(path string, e entry) Version {
	return Version{repo: p.repo, path: path, entry: e}
}
