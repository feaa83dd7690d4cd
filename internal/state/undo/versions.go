package undo

import (
	"io"
	"os"
	"slices"

	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/manifest"
)

// The kinds of operation that only save versions.
const (
	// KindRescue saves what a process wrote to a file after it had been displaced.
	KindRescue = "rescue"
	// KindArchive saves versions that only the remote had kept.
	KindArchive = "archive"
)

// Version is what stood at a path before an operation, or what it saved of one.
type Version struct {
	Path string
	manifest.Entry
	Operation *Operation
	// Perm is its mode, or 0 if that is not known.
	Perm uint16
	// Foreign means that it did not stand in this workspace, so the remote may have written it.
	Foreign bool
}

// Key returns the name under which either side keeps the version's content.
func (v Version) Key() kept.Key {
	return kept.Key{Operation: v.Operation.ID, Path: v.Path, Hash: v.Hash}
}

// Versions returns what the operation displaced on either side, or else saved, sorted and once for each path.
func (o *Operation) Versions() []Version {
	var versions []Version
	for i, c := range o.Writes {
		if c.Old.Kind != manifest.Absent {
			versions = append(versions, Version{Path: c.Path, Entry: c.Old, Operation: o, Perm: o.Perms[i]})
		}
	}
	for _, c := range o.Displaced {
		versions = append(versions, Version{Path: c.Path, Entry: c.Old, Operation: o, Foreign: true})
	}
	versions = append(versions, savedVersions(o)...)
	slices.SortStableFunc(versions, func(a, b Version) int { return manifest.ComparePaths(a.Path, b.Path) })
	return slices.CompactFunc(versions, func(a, b Version) bool { return a.Path == b.Path })
}

// Under returns the versions at or below path. The empty path stands for all.
func (o *Operation) Under(path string) []Version {
	return slices.DeleteFunc(o.Versions(), func(v Version) bool { return !manifest.Within(v.Path, path) })
}

// LastDisplaced returns the versions at or below path of the newest of operations that has any.
// An archive counts only if no other does, since it holds what an older one displaced.
func LastDisplaced(operations []*Operation, path string) (versions []Version) {
	for _, o := range slices.Backward(operations) {
		switch found := o.Under(path); {
		case len(found) == 0:
		case o.Kind != KindArchive:
			return found
		case versions == nil:
			versions = found
		}
	}
	return versions
}

// Locate returns, for each of the wanted hashes, the files here that operations have kept it in.
func (l *Log) Locate(operations []*Operation, wanted map[manifest.Hash]bool) map[manifest.Hash][]string {
	files := map[manifest.Hash][]string{}
	for _, o := range slices.Backward(operations) {
		for _, v := range slices.Concat(o.Versions(), savedVersions(o)) {
			if v.Kind != manifest.File || !wanted[v.Hash] {
				continue
			}
			file := l.Files.File(v.Key())
			if info, err := os.Lstat(file); err == nil && info.Size() >= v.Size {
				files[v.Hash] = append(files[v.Hash], file)
			}
		}
	}
	return files
}

func savedVersions(o *Operation) (versions []Version) {
	for _, c := range o.Saved {
		versions = append(versions, Version{Path: c.Path, Entry: c.New, Operation: o, Foreign: true})
	}
	return versions
}

// A Copier writes the present content of a kept version, and describes it. It returns an absent entry for one that is gone.
type Copier func(v kept.Version, to io.Writer) (manifest.Entry, error)

// Save stores durably, as a new operation, copies of versions that exist nowhere else, each of another path.
func (l *Log) Save(kind string, versions []kept.Version, fill Copier) (*Operation, error) {
	o, err := l.Start(kind)
	if err != nil {
		return nil, err
	}
	keeper, err := l.Keeper(o)
	if err != nil {
		return nil, err
	}
	defer keeper.Close()
	for _, v := range versions {
		entry, err := keeper.Receive(v.Path, func(to io.Writer) (manifest.Entry, error) { return fill(v, to) })
		if err != nil {
			return nil, err
		}
		if entry.Kind == manifest.File {
			entry.Exec = v.Exec
			o.Saved = append(o.Saved, manifest.Change{Path: v.Path, New: entry})
		}
	}
	if len(o.Saved) == 0 {
		return o, nil
	}
	manifest.Sort(o.Saved)
	return o, keeper.Flush()
}
