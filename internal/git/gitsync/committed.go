package gitsync

import (
	"context"
	"errors"
	"io"
)

// Committed is a change that the remote has committed or staged, whatever its working file holds.
type Committed struct {
	Path string
	// Before and After are the file's versions.
	Before, After Version
}

// Version is a file or symlink in git's objects, or its absence.
type Version struct {
	repo *repo
	// dir is where the repository starts in the workspace.
	dir string
	entry
	// labels has pairs of strings to replace in the conflict markers that git wrote.
	labels []string
}

// Same reports whether v and o are one version.
func (v Version) Same(o Version) bool { return v.entry == o.entry }

// Absent reports that there is no content: nothing, a submodule, or an intent to add.
func (v Version) Absent() bool { return v.id == "" || v.mode == modeGitlink }

// Symlink reports that the content is a symlink's target.
func (v Version) Symlink() bool { return v.mode == modeSymlink }

// Content returns a version of at most limit bytes. An absent one is nil.
func (v Version) Content(ctx context.Context, limit int64) (content []byte, err error) {
	if v.Absent() {
		return nil, nil
	}
	cat := v.repo.catFile(ctx)
	defer cat.close()
	err = cat.read([]string{v.id}, func(_ int, size int64, from io.Reader) (err error) {
		if size > limit {
			return errors.New("the file is too large")
		}
		content, err = io.ReadAll(from)
		return err
	})
	return content, err
}

func (p pair) committed(changes []change) []Committed {
	files := make([]Committed, len(changes))
	for i, ch := range changes {
		files[i] = Committed{under(p.local.Path, ch.path), p.version(ch.from), p.version(ch.to)}
	}
	return files
}

func (p pair) version(e entry) Version { return Version{repo: p.repo, dir: p.local.Path, entry: e} }
