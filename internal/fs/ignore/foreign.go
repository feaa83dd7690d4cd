package ignore

import "bytes"

// The sources of the rules that are built in.
const (
	foreignSource = "not the project"
	builtSource   = "built for one machine"
)

// These rules name what is no part of a project. Nothing releases it, but for the files that git tracks.
var (
	otherVersionControl = &rule{source: foreignSource, text: "it belongs to another version control system"}
	lostAndFound        = &rule{source: foreignSource, text: "it belongs to the file system"}
	otherWorktree       = &rule{source: foreignSource, text: "it is another worktree of the same repository"}
)

// These rules name what is built for one machine. They act as lines of a .gitignore that no "!" takes back.
var (
	nodeModules    = &rule{source: builtSource, text: "node_modules"}
	pythonCache    = &rule{source: builtSource, text: "__pycache__"}
	finderSettings = &rule{source: builtSource, text: ".DS_Store"}

	builtMarkers = map[string]*rule{
		virtualEnvMarker: {source: builtSource, text: "a directory with " + virtualEnvMarker},
		condaMarker:      {source: builtSource, text: "a directory with " + condaMarker},
		CacheTag:         {source: builtSource, text: "a directory with " + CacheTag},
	}
)

const (
	virtualEnvMarker = "pyvenv.cfg"
	condaMarker      = "conda-meta"
	// CacheTag is the marker that counts only if [IsCacheTag] holds for its content.
	CacheTag = "CACHEDIR.TAG"
)

// Markers are the names that show the directory they are in to be built for one machine.
var Markers = [...]string{virtualEnvMarker, condaMarker, CacheTag}

// IsCacheTag reports whether a file starts as the Cache Directory Tagging Specification demands.
func IsCacheTag(start []byte) bool {
	return bytes.HasPrefix(start, []byte("Signature: 8a477f597d28d172789f06886806bc55"))
}

// foreignByName takes a name, and the same in lower case. A symlink could stand in for a directory, so any kind counts.
func foreignByName(e entry, lowered string) *rule {
	switch lowered {
	case ".hg", ".svn", ".bzr", ".jj", ".sl", ".pijul", "_darcs", ".fslckout", "_fossil_":
		return otherVersionControl
	case "lost+found":
		return lostAndFound
	}
	if e.isDir && e.name == "CVS" {
		return otherVersionControl
	}
	return nil
}

// builtByName takes a name that may have been folded.
func builtByName(name string) *rule {
	switch name {
	case "node_modules":
		return nodeModules
	case "__pycache__":
		return pythonCache
	case ".DS_Store", ".ds_store":
		return finderSettings
	}
	return nil
}

// Clutter has the names that a system leaves in a directory by itself. One that holds nothing else counts as empty.
var Clutter = []string{finderSettings.text, "lost+found"}
