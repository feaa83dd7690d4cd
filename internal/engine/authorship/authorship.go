// Package authorship finds out which side wrote what a file holds, and what of that git
// has committed, so that neither side's uncommitted work is thrown away by the other.
// It gathers the facts from git, the undo log and the store. Package decide judges them.
package authorship

import (
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/manifest"
)

// Records are where the facts about one link are kept.
type Records struct {
	Tree   *tree.Workspace
	Store  *store.Store
	Pulled *undo.Pulled
}

// content returns a small file's version from the workspace, if it is still at path, or else from the store.
func (r Records) content(path string, version manifest.Entry) ([]byte, bool) {
	switch {
	case version.Kind != manifest.File || version.Size > store.MaxFile:
		return nil, false
	case version.Size == 0:
		return nil, true
	}
	if content, ok := r.Tree.Content(path, version); ok {
		return content, true
	}
	return r.Store.Get(version.Hash)
}

// contentSource returns the content of a version, if it has it.
type contentSource func(manifest.Entry) ([]byte, bool)

// textFrom returns the function that reads a version from the first of sources to have it.
func textFrom(sources ...contentSource) func(manifest.Entry) (string, bool) {
	return func(version manifest.Entry) (string, bool) {
		if version.Kind != manifest.File || version.Size > store.MaxFile {
			return "", false
		}
		for _, source := range sources {
			if content, ok := source(version); ok {
				return string(content), store.IsText(content)
			}
		}
		return "", false
	}
}

// history returns what is known of the baseline's version of a path, without git's part, given the remote's changes to it.
func (r Records) history(path string, base manifest.Entry, pulled []manifest.Change, sources ...contentSource) decide.History {
	stored := func(version manifest.Entry) ([]byte, bool) { return r.content(path, version) }
	return decide.History{Base: base, Pulled: pulled, Text: textFrom(append(sources, stored)...)}
}
