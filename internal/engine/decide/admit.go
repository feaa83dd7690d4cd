// Package decide holds the decisions of push, pull and resolve, and of their
// previews. It does no I/O: a caller gathers the facts about a change, a
// function here classifies it, and a table says what follows. Commands that
// share a function cannot disagree.
package decide

import "github.com/sow/sow/manifest"

// Scope is what the host's own rules say of a path. The remote has no say in it.
type Scope uint8

// The scopes.
const (
	// Barred is never touched: it is reserved or private, or not part of this operation.
	Barred Scope = iota
	// Unselected is left out by the selection.
	Unselected
	// Requested is left out by the selection, and asked for all the same.
	Requested
	// Selected is carried.
	Selected
)

// Admission is what becomes of a remote change before the local tree is looked at.
type Admission uint8

// The admissions.
const (
	// Dropped is passed over in silence.
	Dropped Admission = iota
	// Admitted goes on to be planned.
	Admitted
	// Spared is the removal of a file that the user has asked to keep.
	Spared
	// Unwanted is a new file outside the selection.
	Unwanted
	// Uncarriable is wanted, but the remote has something there that sow cannot read or copy.
	Uncarriable
)

// Admit classifies a remote change. With keepFiles, nothing is removed.
func Admit(c manifest.Change, scope Scope, keepFiles bool) Admission {
	removes := c.Old.Kind != manifest.Absent && (c.New.Kind == manifest.Absent || c.New.Kind == manifest.Dir)
	switch {
	case scope == Barred:
		return Dropped
	case keepFiles && removes && c.Old.IsLeaf():
		return Spared
	case keepFiles && removes:
		return Dropped
	case scope == Unselected && c.Old.Kind == manifest.Absent && c.New.IsLeaf():
		return Unwanted
	case scope == Unselected:
		return Dropped
	case c.New.Kind == manifest.Opaque:
		return Uncarriable
	}
	return Admitted
}

// IsDir reports whether the rules are to judge the path of c as a directory.
func IsDir(c manifest.Change) bool {
	return c.New.Kind == manifest.Dir || c.New.Kind == manifest.Absent && c.Old.Kind == manifest.Dir
}

// Incoming returns those of the remote's sorted changes that are admitted. A new directory comes
// if something in it does, and stays away if all that it holds does, as do the hidden paths,
// which the remote has and does not list. It reuses the slice.
func Incoming(changes []manifest.Change, admitted map[string]bool, remote *manifest.Node, hidden []string) []manifest.Change {
	// needed has the directories that admitted paths lie in, and thinned those that others do.
	needed, thinned := map[string]bool{}, map[string]bool{}
	for _, path := range hidden {
		markAncestors(thinned, path)
	}
	for _, c := range changes {
		switch {
		case !admitted[c.Path]:
			markAncestors(thinned, c.Path)
		case c.New.IsLeaf(), c.MakesDir() && len(remote.Find(c.Path).Children) == 0:
			markAncestors(needed, c.Path)
		}
	}
	return manifest.Without(changes, func(c manifest.Change) bool {
		if addsDir(c) && (needed[c.Path] || thinned[c.Path]) {
			return !needed[c.Path]
		}
		return !admitted[c.Path]
	})
}

func addsDir(c manifest.Change) bool { return c.MakesDir() && c.Old.Kind == manifest.Absent }

func markAncestors(dirs map[string]bool, path string) {
	for dir := range manifest.Ancestors(path) {
		dirs[dir] = true
	}
}
